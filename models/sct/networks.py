"""Building, loading and feeding either architecture."""

import torch
from torch import Tensor

from conversion.device import compute_device
from models.bundle import Bundle
from models.sct.architectures import Architecture
from models.sct.paper.pix2pix import Generator
from models.sct.settings import SctSettings
from models.sct.unet import UNet

Network = UNet | Generator


def build_network(settings: SctSettings, channels: int) -> Network:
    kind = Generator if settings.architecture is Architecture.PIX2PIX else UNet
    network: Network = kind(channels, settings.widths)
    network.to(compute_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def load_network(bundle: Bundle) -> Network:
    network = build_network(SctSettings.from_card(bundle.card), len(bundle.card.roles))
    bundle.load_into(network)
    return network


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it. Elsewhere it is emulated, and slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def with_context(channels: Tensor, slices: Tensor, count: int, *, reverse: bool = False) -> Tensor:
    """Each of `slices` among its neighbours, (slices, channels x count, rows, columns). End slices repeat."""
    offsets = (torch.arange(count) - count // 2) * (-1 if reverse else 1)
    neighbours = (slices[:, None] + offsets).clamp(0, channels.shape[1] - 1)
    return channels[:, neighbours].transpose(0, 1).flatten(1, 2)
