"""Each way of having no OpenCL says which it is, and what to do."""

import pytest
from support import output_of

from clraw.cl._drivers_missing import no_device_error

CODE = """
    import os
    os.environ.pop("OCL_ICD_FILENAMES", None)
    import clraw
    try:
        clraw.cl.Context()
    except clraw.Unavailable as error:
        print(error)
"""


@pytest.mark.fault
def test_no_library(tmp_path):
    message = output_of(CODE, CLRAW_OPENCL_LIBRARY=str(tmp_path / "libabsent.so"))
    assert "libabsent.so" in message
    assert "CLRAW_OPENCL_LIBRARY" in message


@pytest.mark.fault
def test_no_driver(tmp_path):
    message = output_of(CODE, OCL_ICD_VENDORS=str(tmp_path))
    assert f"no driver file (*.icd) in {tmp_path}" in message
    assert "apt install pocl-opencl-icd" in message


@pytest.mark.fault
@pytest.mark.parametrize(
    ("contents", "finding"),
    [
        ("libabsent.so\n", "names the library 'libabsent.so', which does not load"),
        ("libm.so.6", "names the library 'libm.so.6', which loads but offers no device"),
        ("\n", "names no library"),
    ],
)
def test_a_useless_driver_file(tmp_path, contents, finding):
    (tmp_path / "acme.icd").write_text(contents)
    assert f"acme.icd {finding}" in output_of(CODE, OCL_ICD_VENDORS=str(tmp_path))


def test_a_library_in_place_of_the_folder(tmp_path):
    (tmp_path / "libacme.so").write_text("not a library")
    message = output_of(CODE, OCL_ICD_VENDORS=str(tmp_path / "libacme.so"))
    assert "libacme.so', which does not load" in message


def test_platforms_with_no_device_are_named():
    assert "no device on its platforms: Clover" in str(no_device_error(["Clover"]))
