"""Small restatements of well-known architectures, with their papers' layer sizes."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class UNet(nn.Module):
    """Four levels down and up again, from `width` channels."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        widths = [width << level for level in range(5)]
        self.down = nn.ModuleList(map(self.block, [3, *widths], widths))
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, 2) for w in widths[3::-1])
        self.merge = nn.ModuleList(self.block(2 * w, w) for w in widths[3::-1])
        self.head = nn.Conv2d(width, 1, 1)

    @staticmethod
    def block(ins: int, outs: int) -> nn.Module:
        layers: list[nn.Module] = []
        for channels in ins, outs:
            conv = nn.Conv2d(channels, outs, 3, padding=1, bias=False)
            layers += [conv, nn.BatchNorm2d(outs), nn.ReLU()]
        return nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.down:
            x = block(F.max_pool2d(x, 2) if skips else x)
            skips.append(x)
        for up, merge, skip in zip(self.up, self.merge, skips[-2::-1], strict=True):
            x = merge(torch.cat([up(x), skip], 1))
        return torch.sigmoid(self.head(x))


class Residual(nn.Module):
    def __init__(self, body: nn.Module, skip: nn.Module | None = None) -> None:
        super().__init__()
        self.body, self.skip = body, skip or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.skip(x) + self.body(x)


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(32, width, 1e-6)
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.norm(x).flatten(2).transpose(1, 2)
        scores = self.query(tokens) @ self.key(tokens).transpose(1, 2) * x.shape[1] ** -0.5
        return self.out(scores.softmax(-1) @ self.value(tokens)).transpose(1, 2).reshape(x.shape)


def vae_decoder() -> nn.Module:
    """Stable Diffusion's, which makes an image 8 times the size of its 4 latent channels."""

    def layer(ins: int, outs: int) -> list[nn.Module]:
        return [nn.GroupNorm(32, ins, 1e-6), nn.SiLU(), nn.Conv2d(ins, outs, 3, padding=1)]

    def block(ins: int, outs: int) -> nn.Module:
        body = nn.Sequential(*layer(ins, outs), *layer(outs, outs))
        return Residual(body, nn.Conv2d(ins, outs, 1) if ins != outs else None)

    layers = [nn.Conv2d(4, 512, 3, padding=1), block(512, 512)]
    layers += [Residual(Attention(512)), block(512, 512)]
    for ins, outs in (512, 512), (512, 512), (512, 256), (256, 128):
        layers += [block(ins, outs), block(outs, outs), block(outs, outs)]
        if outs > 128:
            layers += [nn.Upsample(scale_factor=2), nn.Conv2d(outs, outs, 3, padding=1)]
    return nn.Sequential(*layers, *layer(128, 3))


def esrgan() -> nn.Module:
    """Real-ESRGAN's compact network, which enlarges 4 times."""
    layers: list[nn.Module] = []
    for ins in [3] + [64] * 16:
        layers += [nn.Conv2d(ins, 64, 3, padding=1), nn.PReLU(64)]
        nn.init.kaiming_normal_(layers[-2].weight, 0.25)
    body = nn.Sequential(*layers, nn.Conv2d(64, 48, 3, padding=1), nn.PixelShuffle(4))
    return Residual(body, nn.Upsample(scale_factor=4))


def style_transfer() -> nn.Module:
    """Johnson's network, with reflected borders and instance normalisation."""

    def conv(ins: int, outs: int, kernel: int, stride: int = 1) -> list[nn.Module]:
        return [nn.ReflectionPad2d(kernel // 2), nn.Conv2d(ins, outs, kernel, stride)]

    def layer(ins: int, outs: int, kernel: int, stride: int = 1) -> list[nn.Module]:
        return [*conv(ins, outs, kernel, stride), nn.InstanceNorm2d(outs, affine=True), nn.ReLU()]

    layers = [*layer(3, 32, 9), *layer(32, 64, 3, 2), *layer(64, 128, 3, 2)]
    for _ in range(5):
        layers.append(Residual(nn.Sequential(*layer(128, 128, 3), *layer(128, 128, 3)[:-1])))
    for ins in 128, 64:
        layers += [nn.Upsample(scale_factor=2), *layer(ins, ins // 2, 3)]
    return nn.Sequential(*layers, *conv(32, 3, 9))


def yolo_layer(ins: int, outs: int, kernel: int, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(ins, outs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outs), nn.SiLU())


class SplitBlock(nn.Module):
    """YOLOv8's C2f: half of the channels go through a chain, and all of its results are joined."""

    def __init__(self, ins: int, outs: int, count: int = 1, adds: bool = False) -> None:
        super().__init__()
        half = outs // 2
        self.first, self.last = yolo_layer(ins, outs, 1), yolo_layer((2 + count) * half, outs, 1)
        pairs = (nn.Sequential(*(yolo_layer(half, half, 3) for _ in "ab")) for _ in range(count))
        self.chain = nn.ModuleList(Residual(pair) if adds else pair for pair in pairs)

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        parts = list(x.split(x.shape[1] // 2, 1))
        for link in self.chain:
            parts.append(link(parts[-1]))
        return self.last(torch.cat(parts, 1))


class Yolo(nn.Module):
    """YOLOv8n, up to its boxes' four distances and its 80 scores."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = yolo_layer(3, 16, 3, 2)
        self.down = nn.ModuleList(
            nn.Sequential(yolo_layer(w // 2, w, 3, 2), SplitBlock(w, w, count, adds=True))
            for w, count in [(32, 1), (64, 2), (128, 2), (256, 1)]
        )
        self.narrow, self.widen = yolo_layer(256, 128, 1), yolo_layer(512, 256, 1)
        self.up = nn.ModuleList([SplitBlock(384, 128), SplitBlock(192, 64)])
        self.shrink = nn.ModuleList(yolo_layer(w, w, 3, 2) for w in (64, 128))
        self.merge = nn.ModuleList([SplitBlock(192, 128), SplitBlock(384, 256)])
        self.boxes, self.scores = (
            nn.ModuleList(
                nn.Sequential(yolo_layer(w, n, 3), yolo_layer(n, n, 3), nn.Conv2d(n, n, 1))
                for w in (64, 128, 256)
            )
            for n in (64, 80)
        )
        self.expectation = nn.Conv2d(16, 1, 1, bias=False)
        self.expectation.weight.data = torch.arange(16.0).view(1, 16, 1, 1)

    def levels(self, x: Tensor) -> list[Tensor]:
        maps = [self.stem(x)]
        for block in self.down:
            maps.append(block(maps[-1]))
        pools = [self.narrow(maps.pop())]
        for _ in range(3):
            pools.append(F.max_pool2d(pools[-1], 5, 1, 2))
        ups = [self.widen(torch.cat(pools, 1))]
        for block in self.up:
            ups.append(block(torch.cat([F.interpolate(ups[-1], scale_factor=2), maps.pop()], 1)))
        levels = [ups.pop()]
        for shrink, merge in zip(self.shrink, self.merge, strict=True):
            levels.append(merge(torch.cat([shrink(levels[-1]), ups.pop()], 1)))
        return levels

    def forward(self, x: Tensor) -> Tensor:
        heads = zip(self.levels(x), self.boxes, self.scores, strict=True)
        cells = [torch.cat([box(x), score(x)], 1).flatten(2) for x, box, score in heads]
        bins, scores = torch.cat(cells, 2).split([64, 80], 1)
        chances = bins.view(len(x), 4, 16, -1).transpose(2, 1).softmax(1)
        return torch.cat([self.expectation(chances).view(len(x), 4, -1), scores.sigmoid()], 1)
