"""Finds the outer period of a loop that has several optimizers.

One of them leads, and its update ends the step. That is the rarest which still comes every few
updates, such as a GAN's generator. Among equals it is the first.
"""

#: A rarer optimizer than this belongs to an epoch, and not to a step.
MOST_UPDATES_IN_A_STEP = 20
#: With more, a round of rollouts and updates is an epoch too.
MOST_UPDATES_AFTER_ROLLOUTS = 1024
#: After this many updates of one kind, the others are taken to have stopped.
_LEAST_PATIENCE = 8
_MAX_RIVALS = 4096


class Period:
    def __init__(self) -> None:
        self.leader: int | None = None
        #: How many updates the others have made in the open step.
        self.rival_updates = 0
        self._ended = 0  # The leader's steps.
        self._latest: dict[int, int] = {}  # `_ended`, at each rival's latest update.
        self._counts: dict[int, int] = {}  # Each rival's updates in the open step.
        self._patience = _LEAST_PATIENCE
        self._takes_turns = False
        self._run = 0

    def is_simple(self) -> bool:
        """Whether each update of the leader ends a step."""
        return not self._takes_turns

    def skip(self, steps: int) -> None:
        """That many ended without ends_step() being asked."""
        self._ended += steps

    def ends_step(self, optimizer: int) -> bool:
        if optimizer == self.leader:
            self._run = 0 if self.rival_updates else self._run + 1
            self._takes_turns &= self._run < _LEAST_PATIENCE
            if self._takes_turns and self._run:
                return False
        elif not self._takes_the_lead(optimizer):
            self.rival_updates += 1
            return False
        self._ended += 1
        self.rival_updates = 0
        self._counts.clear()
        return True

    def _takes_the_lead(self, optimizer: int) -> bool:
        if len(self._latest) == _MAX_RIVALS:
            self._latest.clear()
            self._counts.clear()
        count = self._counts[optimizer] = self._counts.get(optimizer, 0) + 1
        # Where they take turns, a new one is likely to be made anew for each step.
        since = self._ended - self._latest.get(optimizer, self._ended if self._takes_turns else 0)
        self._latest[optimizer] = self._ended
        is_rarer = 2 <= since <= MOST_UPDATES_IN_A_STEP
        if self.leader is not None and not is_rarer and count < self._patience:
            return False
        self.leader, self._takes_turns = optimizer, is_rarer
        self._patience = max(_LEAST_PATIENCE, 3 * since if is_rarer else 0)
        self._ended, self._run = count - 1, 0
        self._latest.clear()
        return True
