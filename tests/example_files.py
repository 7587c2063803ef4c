"""Writers for the formats that spect-sweep only reads."""

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset


def item(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return dataset


def write_dicom(path, scan):
    """Write projections of a circular orbit as one head's DICOM NM TOMO file."""
    windows, views = np.indices(scan.counts.shape[:2]).reshape(2, -1) + 1
    first_deg, second_deg = map(float, scan.orbit.angles_deg[:2])
    rotation = item(
        StartAngle=first_deg, AngularStep=second_deg - first_deg, RotationDirection="CC"
    )
    ranges = [
        [item(EnergyWindowLowerLimit=a, EnergyWindowUpperLimit=b) for a, b in window.ranges_kev]
        for window in scan.windows
    ]
    data = item(
        SOPClassUID=uid.NuclearMedicineImageStorage,
        SOPInstanceUID="1.2.3",
        Modality="NM",
        ImageType=["ORIGINAL", "PRIMARY", "TOMO", "EMISSION"],
        PixelSpacing=[scan.orbit.row_mm, scan.orbit.bin_mm],
        EnergyWindowVector=windows.tolist(),
        DetectorVector=[1] * len(views),
        AngularViewVector=views.tolist(),
        EnergyWindowInformationSequence=[item(EnergyWindowRangeSequence=r) for r in ranges],
        RotationInformationSequence=[rotation],
        DetectorInformationSequence=[item(RadialPosition=float(scan.orbit.radius_mm[0]))],
    )
    data.file_meta = FileMetaDataset()
    frames = scan.counts[:, :, ::-1].reshape(-1, *scan.counts.shape[2:])  # the head's row first
    data.set_pixel_data(frames.astype(np.uint16), "MONOCHROME2", 16)
    data.save_as(path, enforce_file_format=True)
