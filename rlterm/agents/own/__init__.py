"""A user's own agent: a plain Python class, given everything that a built-in one has.

`interface` reads the class, `driver` calls an object of it, `bridge` joins that to the compiled loop,
and `agent` is the whole.
"""
