"""Weights that are no distribution, in stock's words, which callers match on."""


class BadWeightError(RuntimeError):
    def __str__(self) -> str:
        return (
            "probability tensor contains either `inf`, `nan` or element < 0: invalid multinomial distribution"
        )


class ZeroSumError(RuntimeError):
    def __str__(self) -> str:
        return "invalid multinomial distribution (sum of probabilities <= 0)"
