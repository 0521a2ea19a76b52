"""The networks on offer, and their channels at each level. The command line imports this at its start."""

from enum import StrEnum


class Architecture(StrEnum):
    SMALL = "unet-small"
    LARGE = "unet-large"
    PIX2PIX = "pix2pix"


WIDTHS = {
    Architecture.SMALL: (32, 48, 64, 96),
    Architecture.LARGE: (96, 160, 256, 384, 384),
    Architecture.PIX2PIX: (64, 128, 256, 512, 512, 512, 512, 512),
}
