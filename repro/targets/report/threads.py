"""Splits an issue into its opening post and comments, so that one cannot change how another is read."""

import re

# A comment's header, as `join_posts`, a person, a browser's copy or `gh issue view` writes it.
_STARTS_A_COMMENT = re.compile(
    r"(?i)[#*_ ]*(?:(?:\w+ )?comment(?: #?\d+)?(?: (?:by|from) \S+)?[*_]*:?[*_]*"
    r"|@?[\w-]+[*_]* commented\b.{0,40}|author:\t\S+)\s*"
)
_FENCE = re.compile(r"\s*(?:```|~~~)")


def split_posts(text: str) -> list[str]:
    """Splits a thread into its posts, with the opening post first."""
    posts: list[list[str]] = [[]]
    in_fence = False
    for line in text.split("\n"):
        in_fence ^= bool(_FENCE.match(line)) and line.count("```") < 2
        is_start = not in_fence and _STARTS_A_COMMENT.fullmatch(line) and not line.startswith("# ")
        # In a copied GitHub page, "NAME commented" also stands under the title, where it starts no new post.
        is_under_the_title = "commented" in line and sum(bool(one.strip()) for one in posts[0]) <= 2
        if is_start and not is_under_the_title:
            posts.append([])
        else:
            posts[-1].append(line)
    return [re.sub(r"\n-{2,}\s*\Z", "\n", "\n".join(post)) for post in posts]


def join_posts(posts: list[str]) -> str:
    comments = (f"---\n\nComment {number}:\n\n{post}" for number, post in enumerate(posts[1:], 1))
    return "\n\n".join([posts[0], *comments])
