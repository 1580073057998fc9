"""Integers of any size as decimal text, which `int` and `str` cap in length."""

# The least value that sys.set_int_max_str_digits accepts.
_SAFE_DIGITS = 640


def to_digits(value: int, width: int = 0) -> str:
    """Returns `value` in decimal, padded with zeros to `width`."""
    if value < 0:
        return "-" + to_digits(-value)
    if value.bit_length() <= 3 * _SAFE_DIGITS:
        return str(value).zfill(width)
    low_digits = value.bit_length() * 3 // 20
    high, low = divmod(value, 10**low_digits)
    return to_digits(high, width - low_digits) + to_digits(low, low_digits)


def from_digits(digits: str) -> int:
    """The inverse. Halving keeps the time below quadratic."""
    if len(digits) <= _SAFE_DIGITS:
        return int(digits)
    if digits.startswith("-"):
        return -from_digits(digits[1:])
    half = len(digits) // 2
    scale: int = 10**half
    return from_digits(digits[:-half]) * scale + from_digits(digits[-half:])
