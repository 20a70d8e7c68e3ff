"""The rows of the paper's Tables 1 and 2, as changes to a recipe."""

from dataclasses import dataclass, replace

from haustra.training.ivy.data.mixup import Beta, Discrete, Mixup
from haustra.training.ivy.recipes import MIXUP, Recipe


@dataclass(frozen=True)
class Variant:
    mixup: Mixup | None
    gamma: float = 0.0

    def applied_to(self, recipe: Recipe) -> Recipe:
        """As in the paper, video reaches the network through MixupDet and TCR alone."""
        return replace(recipe, mixup=self.mixup, gamma=self.gamma, clear_per_step=0)


def table_1(gamma: float) -> dict[str, Variant]:
    return {
        "Base": Variant(None),
        "MixupDet": Variant(MIXUP),
        "TCR": Variant(None, gamma),
        "MixupDet + TCR": Variant(MIXUP, gamma),
    }


TABLE_2 = {
    "Base": Variant(None),
    **{f"Beta, α = {alpha}": Variant(Beta(alpha)) for alpha in (0.02, 0.05, 0.1, 0.2, 0.5)},
    **{
        f"Discrete, c = {c}, p = {p}": Variant(Discrete(c, p))
        for c, p in ((0.1, 1.0), (0.2, 1.0), (0.5, 0.2))
    },
}
