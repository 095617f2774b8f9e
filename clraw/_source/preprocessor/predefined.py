"""The macros that a device's compiler defines by itself, which only it can tell."""

from collections.abc import Callable, Mapping, Sequence

from clraw._source.options import forces_includes, other_flags

_Answers = dict[tuple[str, str], dict[str, str | None]]  # by the device and the setting

_PLAIN_DEVICE = {
    "opencl": {
        "__OPENCL_VERSION__": "120",
        "__OPENCL_C_VERSION__": "120",
        "__IMAGE_SUPPORT__": "1",
        "__ENDIAN_LITTLE__": "1",
        **{f"CL_VERSION_{n // 10}_{n % 10}": f"{n}0" for n in (10, 11, 12, 20, 30)},
    },
    "glsl": {"__VERSION__": "430", "GL_core_profile": "1"},
}
_MAX_BATCH = 2000
_lasting_answers = _Answers()


class Predefined:
    """Asks a driver about its macros, many at a time, and remembers the answers on disk."""

    def __init__(
        self,
        language: str,
        ask: Callable[[Sequence[str], str], Mapping[str, str | None]] | None,
        target: str,
        options: str,
    ) -> None:
        self.language, self._ask, self._target = language, ask, target
        self.setting = other_flags(options)  # or the `#version` line
        self.expected: list[str] = []  # names that may be asked about later
        self._own_answers = _Answers()

    def text_of(self, question: str) -> str | None:
        """The text of a macro, or of a call of one. It is None if there is no such macro."""
        if not self._may_define(question):
            return None
        if self._ask is None:
            is_extension = question.startswith("cl_khr_")
            return "1" if is_extension else _PLAIN_DEVICE[self.language].get(question)
        is_lasting = self._target and not forces_includes(self.setting)
        answers = _lasting_answers if is_lasting else self._own_answers
        known = answers.setdefault(key := (self._target, self.setting), {})
        if question not in known:
            import json

            from clraw._base.cache import Entry

            entry = Entry("macros", *key)
            known |= json.loads((is_lasting and entry.read()) or "{}")
            if question not in known:
                names = filter(self._may_define, dict.fromkeys([question, *self.expected]))
                asked = [name for name in names if name not in known][:_MAX_BATCH]
                known |= self._ask(asked, self.setting)
                if is_lasting:
                    entry.write(json.dumps(known.copy()).encode())
        return known[question]

    def _may_define(self, name: str) -> bool:
        """GLSL keeps these names for the driver, which may use no others."""
        return name.isascii() and (self.language != "glsl" or name[:3] == "GL_" or "__" in name)
