"""Failures that reach the user as one line and an exit status, never as a traceback."""


class ReproError(Exception):
    """The base of repro's errors. The message names the cause and the next step."""

    exit_status = 3
    follows_result = False

    def after_result(self) -> "ReproError":
        """Marks that a result was printed before this error, so that `--json` prints no second document."""
        self.follows_result = True
        return self


class UsageError(ReproError):
    """The command or its input is wrong."""

    exit_status = 2


class NoAnswerError(ReproError):
    """The command was valid, but could not be answered, as when the network or a build fails."""


class InstallError(NoAnswerError):
    """A build could not be fetched or stored. That says nothing about torch, so it is never a verdict."""


class UnusableBuildError(NoAnswerError):
    """A torch build cannot be tested here, as when it does not compile, import or suit this machine's GPU."""
