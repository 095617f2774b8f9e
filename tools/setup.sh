# shellcheck shell=sh
# Functions shared by tools/demo, tools/test and .ci/run. They run in the repository root.

say() { printf 'clraw: %s\n' "$*" >&2; }
die() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null; }

apt_install() {
    have apt-get || die "there is no apt-get here. Install your system's equivalent of: $*"
    sudo=
    if [ "$(id -u)" != 0 ]; then
        have sudo || die "there is no sudo here. As root, run: apt-get install $*"
        sudo=sudo
    fi
    say "installing from the system's packages${sudo:+, with sudo}: $*"
    # One broken third-party source fails the update, but need not fail the install.
    $sudo apt-get update -qq || say "apt-get update failed; trying the package lists at hand"
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" ||
        die "apt-get could not install: $*"
}

# The probes ask the loaders, so any vendor's driver counts, however it was installed.
# They avoid clraw itself: a bug in it must not cause an install.
opencl_works() {
    "$python" - 2>/dev/null <<'EOF'
import os, sys
from ctypes import CDLL, byref, c_uint, c_uint64, c_void_p

cl = CDLL(os.environ.get("CLRAW_OPENCL_LIBRARY") or "libOpenCL.so.1")
platforms, count, any_type = (c_void_p * 64)(), c_uint(), c_uint64(0xFFFFFFFF)
cl.clGetPlatformIDs(len(platforms), platforms, byref(count))
for platform in platforms[: count.value]:  # Some, such as Clover, come with no device.
    if cl.clGetDeviceIDs(c_void_p(platform), any_type, 0, None, byref(count)) == 0 and count.value:
        sys.exit(0)
sys.exit(1)
EOF
}

egl_works() {
    "$python" - 2>/dev/null <<'EOF'
import os, sys
from ctypes import CDLL, CFUNCTYPE, byref, c_int, c_uint, c_void_p

PLATFORM_DEVICE, PLATFORM_SURFACELESS = 0x313F, 0x31DD
egl = CDLL(os.environ.get("CLRAW_EGL_LIBRARY") or "libEGL.so.1")
egl.eglGetProcAddress.restype = egl.eglGetPlatformDisplay.restype = c_void_p
devices, count = (c_void_p * 64)(), c_int()
if query := egl.eglGetProcAddress(b"eglQueryDevicesEXT"):
    CFUNCTYPE(c_uint, c_int, c_void_p, c_void_p)(query)(len(devices), devices, byref(count))
displays = [(PLATFORM_DEVICE, device) for device in devices[: count.value]]
for platform, native in [*displays, (PLATFORM_SURFACELESS, None)]:
    display = c_void_p(egl.eglGetPlatformDisplay(platform, c_void_p(native), None))
    if egl.eglInitialize(display, None, None):
        egl.eglTerminate(display)
        sys.exit(0)
sys.exit(1)
EOF
}

find_python() {
    python=${PYTHON:-python3}
    if [ -n "${PYTHON:-}" ]; then
        have "$python" || die "PYTHON is set to $python, which was not found"
    elif venv_works; then
        python=.venv/bin/python
    elif ! have python3; then
        apt_install python3 python3-venv
    fi
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        die "Python 3.11 or later is needed, and $python is $("$python" -V 2>&1)." \
            "Set PYTHON to a newer one."
}

install_drivers() {
    set --
    opencl_works || set -- ocl-icd-libopencl1 pocl-opencl-icd
    egl_works || set -- "$@" libegl1 libegl-mesa0 libgl1-mesa-dri
    [ $# -gt 0 ] || return 0
    apt_install "$@"
    opencl_works || die "OpenCL still has no device. Check OCL_ICD_VENDORS and CLRAW_OPENCL_LIBRARY."
    egl_works || die "EGL still has no display. Check __EGL_VENDOR_LIBRARY_* and CLRAW_EGL_LIBRARY."
}

# pip goes in last, so an interrupted environment fails this.
venv_works() { .venv/bin/python -m pip --version >/dev/null 2>&1; }

# The real interpreter behind a command, which may be a shim or belong to .venv itself.
base_of() { "$1" -c 'import os, sys; print(os.path.realpath(sys._base_executable))'; }

make_venv() {
    base=$(base_of "$python")
    if venv_works && [ "$(base_of .venv/bin/python)" = "$base" ]; then
        return
    fi
    # Debian ships ensurepip apart from Python, in one package for each version.
    if ! "$base" -c 'import ensurepip' 2>/dev/null; then
        minor=$("$base" -c 'import sys; print(sys.version_info.minor)')
        apt_install "python3${PYTHON:+.$minor}-venv"
    fi
    say "making a virtual environment in .venv"
    "$base" -m venv --clear .venv
}

set_up() {
    find_python
    install_drivers
    make_venv
}

# pip needs the network even with nothing to do, so it runs only when pyproject.toml has changed.
install_extras() {
    cmp -s pyproject.toml ".venv/installed-$1" && return
    say "installing .[$1] into .venv"
    .venv/bin/python -m pip install --quiet --editable ".[$1]"
    cp pyproject.toml ".venv/installed-$1"
}
