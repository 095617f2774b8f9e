"""Queries of a buffer image, which PoCL declares but lacks before 6.0. A launch would abort."""

from clraw._source.text import Source

# It lays all images out alike. Weak, since the parts of a linked program may each have these.
_QUERY = """\
__attribute__((overloadable, weak)) int get_image_{name}({access} image1d_buffer_t clraw_image) {{
    return get_image_{name}(__builtin_astype(clraw_image, {access} image1d_t));
}}
"""


def with_buffer_queries(source: Source) -> Source:
    text = _queries("__read_only") + _queries("__write_only")
    text += f"#ifdef __opencl_c_read_write_images\n{_queries('__read_write')}#endif\n"
    return source.edited(len(source.text), len(source.text), text)


def _queries(access: str) -> str:
    names = "width", "channel_order", "channel_data_type"
    return "".join(_QUERY.format(name=name, access=access) for name in names)
