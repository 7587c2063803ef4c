"""What a study needs of a phantom that it names."""

from typing import Any, ClassVar

DEFAULT_MATRIX = 128


class BuiltInPhantom:
    """Subclasses are frozen dataclasses that write `build` and set these attributes.

    Attributes
    ----------
    voxel_mm : float
        The voxel size at the default matrix. Defaults in mm are stated for this grid.
    field_mm : float
        The side of the cube that the phantom fills, which is also its default field of view.
    sites : tuple of str
        The tissues or zones that hold lesions by default. Contrast refers to the first.
    """

    sources: ClassVar[tuple[str, ...]] = (
        "recon/materials.py",
        "recon/phantoms/phantom.py",
        "recon/phantoms/procedural.py",
        "recon/phantoms/skeleton.py",
        "recon/phantoms/solids.py",
    )
    voxel_mm: ClassVar[float]
    field_mm: ClassVar[float]
    sites: ClassVar[tuple[str, ...]]

    def build(self) -> Any:
        """Give the anatomy, a `recon.phantoms.Anatomy` with default uptakes."""
        raise NotImplementedError
