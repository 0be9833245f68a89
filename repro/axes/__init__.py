"""The ordered lists that can be bisected, such as releases or commits. One search works on them all."""
