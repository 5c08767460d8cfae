"""What can be set about GRASP, and its two presets."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """The defaults are the settings that measure best."""

    # Whether the graph between batches feeds z_batch, and that between groups z_group.
    swap_graphs: bool = False
    alignment: str = "kernel"  # or "cosine"
    alignment_weight: float = 10.0
    reconstruction_weight: float = 3.0
    # The pull of z_batch and z_condition towards their class means, which keeps hidden factors out of them.
    pull: float = 0.1
    # Whether moments are matched after joint training, and the decoder is then refitted.
    match: bool = True
    # Whether the decoder is linear in z_batch, as opposed to treating it like the other parts.
    linear_batch: bool = True
    mix_width: int = 48
    part_width: int = 32
    hidden_width: int = 128
    minibatch: int = 128
    learning_rate: float = 1e-3
    max_epochs: int = 30


PRESETS = {
    "default": Settings(),
    "note": Settings(
        swap_graphs=True,
        alignment="cosine",
        alignment_weight=1.0,
        reconstruction_weight=1.0,
        pull=0.0,
        match=False,
        linear_batch=False,
    ),
}
