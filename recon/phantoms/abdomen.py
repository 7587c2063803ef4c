"""An adult from the heart to below the kidneys. Rows are in mm, in the frame of `chest`."""

from dataclasses import replace

import numpy as np

from .chest import LIVER_ANCHOR_MM, Chest
from .deformation import ClearOf, Varied
from .phantom import Tissue
from .physique import Physique
from .procedural import Layer, ProceduralAnatomy
from .skeleton import BONE, MARROW
from .solids import Ellipsoid, Solid, Tube

_TISSUES = {
    Tissue("soft"): (1.0, 0.0),
    BONE: (1.0, 0.0),
    MARROW: (1.0, 0.0),
    Tissue("lung", "lung"): (0.3, 0.0),
    Tissue("blood", "blood"): (1.0, 0.0),
    Tissue("liver", density_g_per_cm3=1.06): (10.0, 3.0),
    Tissue("spleen", density_g_per_cm3=1.06): (25.0, 8.0),
    Tissue("kidneys", density_g_per_cm3=1.05): (20.0, 6.0),
}
_MIDDLE_MM = -140.0
_KIDNEYS = {
    "left kidney": Tube([(-144, 48, 52, 19), (-177, 42, 66, 25), (-212, 32, 66, 21)]),
    "right kidney": Tube([(-162, 48, -52, 19), (-195, 42, -66, 25), (-230, 32, -66, 21)]),
}
# It stays within the liver's right lobe, clear of the vena cava, the kidney and the ribs.
_RIGHT_LOBE = Ellipsoid((-106, -10, -85), (52, 56, 40))
_LARGEST_LESION_RADIUS_MM = 20.0


class Abdomen(ProceduralAnatomy):
    """An adult from the heart to below the kidneys, without arms, bowel or hip bones.

    Its zone ``"liver-interior"`` is where a lesion 40 mm across stays within the liver. The default
    uptakes are estimates for Lu-177 DOTATATE, relative to soft tissue.

    Parameters
    ----------
    physique : Physique, optional
        By default the mean man.
    """

    def __init__(self, physique: Physique | None = None) -> None:
        physique = physique or Physique()
        chest = Chest(physique, _MIDDLE_MM)
        heart = [chest.left_ventricle, chest.right_ventricle, *chest.atria]
        kidneys = [
            chest.inside(chest.viscera(Varied([tube], physique.organ(name), tube.path[1][:3])))
            for name, tube in _KIDNEYS.items()
        ]
        layers = [
            chest.skin(),
            *chest.lungs_liver_and_spleen(heart),
            Layer("soft", heart),
            Layer("blood", heart, inset_mm=6.0),
            Layer("soft", kidneys, inset_mm=-3.0),
            Layer("kidneys", kidneys),
            Layer("blood", [chest.vessels]),
            *chest.skeleton(),
        ]
        # The heart and the kidneys move on their own, and may press into the lobe.
        lobe = _liver_interior(chest, physique)
        interior = ClearOf(lobe, [*heart, *kidneys], _LARGEST_LESION_RADIUS_MM)
        super().__init__(_TISSUES, layers, {"liver-interior": Layer("liver", [interior])})


def _liver_interior(chest: Chest, physique: Physique) -> Solid:
    # A large liver grows around the vena cava and against the ribs, so its free room does not grow.
    liver = physique.organ("liver")
    liver = replace(liver, size=min(liver.size, 1.0))
    _, depth, breadth = chest.viscera.at(_RIGHT_LOBE.centre[0])
    stretch = liver.size * np.array([physique.ratio("sitting_height_mm"), depth, breadth])
    radii = _RIGHT_LOBE.radii - _LARGEST_LESION_RADIUS_MM / stretch
    return chest.viscera(
        Varied([replace(_RIGHT_LOBE, radii=radii.tolist())], liver, LIVER_ANCHOR_MM)
    )
