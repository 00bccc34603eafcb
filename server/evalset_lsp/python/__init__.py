"""The one reader of Python source. It never runs any.

`source`, `syntax`, `imports` and `constants` go by syntax alone. The other modules are a small
abstract interpreter, which follows code with whatever values can be known.
"""
