"""What can be set about the network, and the two presets."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """The defaults are the settings that measure best."""

    # The published network: genes as features, pseudo labels by a vote of one, no doubt or calibration,
    # given labels alone in Eq. 13, no biases, and a ReLU before the softmax.
    published: bool = False
    # Each layer takes this share from Eq. 7, and the rest from the cell itself.
    smoothing: float = 0.25
    enhance: bool = True
    refine: bool = True
    refine_epochs: int = 1
    refine_rate: float = 0.1
    refine_minibatch: int = 256
    temperature: float = 0.5
    hidden: int = 64
    epochs: int = 50
    rate: float = 0.02
    minibatch: int | None = None
    # The given labels' share of the loss; the soft pseudo labels have the rest.
    label_share: float = 0.3


PRESETS = {
    "default": Settings(),
    "paper": Settings(
        published=True,
        smoothing=1.0,
        refine_epochs=10,
        refine_rate=0.05,
        refine_minibatch=100,
        hidden=100,
        epochs=400,
        rate=0.001,
        minibatch=100,
        label_share=1.0,
    ),
}
