"""Loads the shared library with dlopen, and drives a set. Usage: consumer.py LIBRARY VERSION"""
import sys
from ctypes import CDLL, POINTER, Structure, byref, c_char_p, c_uint64, c_void_p

OK, BELOW_FLOOR = 0, 8


class Position(Structure):
    _fields_ = [("segment", c_uint64), ("offset", c_uint64)]


def expect(actual: object, wanted: object) -> None:
    if actual != wanted:
        raise AssertionError(f"got {actual!r}, not {wanted!r}")


def main(library: str, version: str) -> None:
    lowmark = CDLL(library)
    lowmark.lmk_set_create.argtypes = [c_void_p, POINTER(c_void_p)]
    lowmark.lmk_set_add.argtypes = [c_void_p, c_char_p, POINTER(Position), c_void_p, POINTER(c_void_p)]
    lowmark.lmk_cursor_advance.argtypes = lowmark.lmk_cursor_seek.argtypes = [c_void_p, Position]
    lowmark.lmk_set_raise_floor.argtypes = [c_void_p, Position]
    lowmark.lmk_set_raise_floor.restype = Position
    lowmark.lmk_cursor_release.argtypes = lowmark.lmk_set_destroy.argtypes = [c_void_p]
    lowmark.lmk_cursor_release.restype = lowmark.lmk_set_destroy.restype = None

    major, minor, patch = map(int, version.split("."))
    expect(lowmark.lmk_version(), major * 10000 + minor * 100 + patch)

    readers, cursor = c_void_p(), c_void_p()
    expect(lowmark.lmk_set_create(None, byref(readers)), OK)
    expect(lowmark.lmk_set_add(readers, b"audit", Position(1, 0), None, byref(cursor)), OK)
    expect(lowmark.lmk_cursor_advance(cursor, Position(3, 2**63)), OK)
    floor = lowmark.lmk_set_raise_floor(readers, Position(7, 0))
    expect((floor.segment, floor.offset), (3, 2**63))
    expect(lowmark.lmk_cursor_seek(cursor, Position(2, 0)), BELOW_FLOOR)
    lowmark.lmk_cursor_release(cursor)
    lowmark.lmk_set_destroy(readers)


if __name__ == "__main__":
    main(*sys.argv[1:])
