"""Failures that reach the user as one line and an exit status, never as a traceback."""


class ReproError(Exception):
    """Its message names the cause and the next step."""

    exit_status = 3
    follows_result = False

    def after_result(self) -> "ReproError":
        """A result has been printed, and `--json` must print only one document."""
        self.follows_result = True
        return self


class UsageError(ReproError):
    """The command or its input is wrong."""

    exit_status = 2


class NoAnswerError(ReproError):
    """The question was sound, but something outside it failed."""


class InstallError(NoAnswerError):
    """A build could not be fetched or stored. That says nothing about torch, so it is never a verdict."""


class UnusableBuildError(NoAnswerError):
    """A build is here but cannot run: it does not import, compile or suit this GPU. It is untestable."""
