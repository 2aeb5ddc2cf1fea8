"""Our faults become warnings on the "stepscope" logger, and never the job's exceptions."""

said: set[str] = set()


def warn(message: str) -> None:
    """Each message is given once, however many steps or captures meet its cause."""
    if message not in said:
        import logging

        said.add(message)
        logging.getLogger("stepscope").warning("stepscope: %s", message)


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
