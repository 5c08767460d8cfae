"""What can be set about GRASP, and its two presets."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """The defaults are the settings that measure best."""

    # The graph that feeds each attribute's GNN.
    group_graph: str = "cross_batch"
    batch_graph: str = "cross_group"
    condition_graph: str = "within_condition"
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

    def graph(self, attribute: str) -> str:
        return getattr(self, f"{attribute}_graph")


PRESETS = {
    "default": Settings(),
    "note": Settings(
        group_graph="cross_group",
        batch_graph="cross_batch",
        alignment="cosine",
        alignment_weight=1.0,
        reconstruction_weight=1.0,
        pull=0.0,
        match=False,
        linear_batch=False,
    ),
}
