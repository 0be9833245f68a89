"""Formats relative errors, the same way in every output."""


def share(error: float) -> str:
    if error < 1e-3:
        return f"{error:.0e}".replace("e-0", "e-") if error else "0"
    if error < 0.995:
        return f"{100 * error:.2g}%"
    return f"{error:.0%}" if error < 10 else f"{error:.3g}\N{MULTIPLICATION SIGN}"
