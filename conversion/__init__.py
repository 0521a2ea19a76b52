"""Pure functions on images: geometry, DICOM, registration, physics and checks."""
