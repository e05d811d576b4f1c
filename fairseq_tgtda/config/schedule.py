"""Derives the warm-up, the augmentation phase and the checkpoint interval from the length of training."""

from collections.abc import Sequence
from dataclasses import dataclass

AUGMENTED_FRACTION = 0.75  # of training; the remainder uses the unaugmented pairs


@dataclass(frozen=True)
class EpochLayout:
    """How fairseq divides one epoch into updates."""

    batch_count: int  # on each rank
    update_freq: Sequence[int] = (1,)  # batches per update, by epoch; the last value applies to all later epochs
    skip_remainder: bool = False

    def _count_epoch_updates(self, batches_per_update: int) -> int:
        if self.skip_remainder:
            return (self.batch_count - 1) // batches_per_update
        return -(-self.batch_count // batches_per_update)

    @property
    def updates_per_epoch(self) -> int:
        """The number of updates in an epoch that uses the last value of `update_freq`."""
        return self._count_epoch_updates(self.update_freq[-1])

    def count_updates(self, epoch_count: int) -> int:
        """Return the number of updates in the first `epoch_count` epochs."""
        early_epochs = self.update_freq[:epoch_count]
        late_epoch_count = epoch_count - len(early_epochs)
        return sum(map(self._count_epoch_updates, early_epochs)) + late_epoch_count * self.updates_per_epoch

    def compute_epoch_progress(self, update_count: int) -> float:
        """Return the number of epochs, with a fraction, that the first `update_count` updates cover."""
        early_epoch_count = 0
        for batches_per_update in self.update_freq[:-1]:
            if update_count <= self._count_epoch_updates(batches_per_update):
                break
            update_count -= self._count_epoch_updates(batches_per_update)
            early_epoch_count += 1
        batches_per_update = self.update_freq[early_epoch_count]
        late_epoch_count, update_index = divmod(update_count - 1, self._count_epoch_updates(batches_per_update))
        fraction = min((update_index + 1) * batches_per_update / self.batch_count, 1)
        return early_epoch_count + late_epoch_count + fraction


@dataclass(frozen=True)
class Schedule:
    update_count: int
    warmup_updates: int
    augmented_epochs: float  # has a fraction if augmentation stops inside an epoch
    save_interval_updates: int
    ema_decay: float  # for --store-ema: fairseq's default leaves a short run's average near its initialization


def resolve_update_limit(layout: EpochLayout, *, max_epoch: int = 0, max_update: int = 0) -> int:
    """Return the smaller of the two limits, in updates. A limit of 0 is unset; if both are, return 0."""
    return min(filter(None, (layout.count_updates(max_epoch), max_update)), default=0)


def build_schedule(layout: EpochLayout, update_count: int, *, max_warmup_updates: int) -> Schedule:
    """Return the schedule of a run of `update_count` updates."""
    save_interval = min(max(update_count // 15, 50), 500)
    # fairseq writes no numbered checkpoint at the end of an epoch, and those replace a damaged last checkpoint.
    if save_interval % layout.updates_per_epoch == 0:
        save_interval += 1
    return Schedule(
        update_count=update_count,
        warmup_updates=min(max_warmup_updates, update_count // 5),
        augmented_epochs=float(f"{AUGMENTED_FRACTION * layout.compute_epoch_progress(update_count):.6g}"),
        save_interval_updates=save_interval,
        ema_decay=round(min(max(1 - 10 / update_count, 0), 0.9999), 6),
    )
