"""Source text as a driver would get it, with no driver."""

from clraw._source.preprocessor import Preprocessor, tokens_of
from clraw._source.reading import from_text, prepared


def expand(text, language="opencl", ask=None, **settings):
    request = prepared(from_text(language, text, **settings), Preprocessor(language, ask))
    return request.parts[-1].source


def compiled(text, language="opencl", ask=None, **settings):
    """The tokens that the compiler proper sees."""
    source = expand(text, language, ask, **settings)
    return tokens_of(Preprocessor(language, ask).run(source, settings.get("options", "")))
