"""Checks of the options that a layer or task takes from its YAML file."""

from hoplab.errors import HoplabError


def whole_number(key: str, value: int, lowest: int = 1) -> int:
    if type(value) is not int or value < lowest:
        raise _invalid(key, value, f"a whole number from {lowest}")
    return value


def number(key: str, value: float, highest: float | None = None) -> float:
    if type(value) not in (int, float) or not 0 <= value <= (highest or 1e30):
        raise _invalid(key, value, "a number from 0" + (f" to {highest}" if highest else ""))
    return value


def switch(key: str, value: bool) -> bool:
    if not isinstance(value, bool):
        raise _invalid(key, value, "true or false")
    return value


def _invalid(key: str, value: object, wanted: str) -> HoplabError:
    return HoplabError(f"{key}={'null' if value is None else value} is not valid. Use {wanted}.")
