"""What the back ends share. Nothing here knows a driver.

contexts     backend context devices driver_files foreign
lifetime     lifetime waiting event errors
types        dtypes structs formats layout values
host data    host conversion pinned mirror
memory       allocator memory buffer image box pool
source       source includes recipe diagnostics cache saved files program
a launch     kernel grid signature arguments shortcut checks staging
its layers   layers recording guard tracer
the prompt   described tables picture lazy
"""
