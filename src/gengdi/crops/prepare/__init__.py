"""From a raw satellite product to an image that is ready to classify.

Reflectance
-----------
Reflectance is stored x 10,000 in 16 bits, with that scale in the header. A Gaofen file's time is
read as Beijing time, and checked against its sun angle. A Landsat MTL file (TM, ETM+ or OLI) gives
six bands. Level-2 products of Landsat and Sentinel-2 are only rescaled, and Sentinel-2's L1C
also has its haze removed. Other band files or sheets are joined as they are.

Dark-object subtraction takes the darkest 0.02% of a sample of pixels to reflect 1%, and removes the
excess from the visible and near infrared bands. It corrects neither absorption nor slope.

Orthorectification
------------------
A scene with RPCs, in the file or in an `.rpb` beside it, is warped by GDAL with cubic convolution.
RPCs take heights above the ellipsoid, and most DEMs give them above the geoid, which in China lies
up to 65 m lower. That moves a scene taken 15° off nadir by up to 17 m. Control points with heights
show the geoid. Without them it is taken from NGA's EGM96, thinned to whole degrees, which in China
is within 4 m of the full model in 99% of places. For a DEM of ellipsoidal heights, set `geoid`
to 0.

Control points give one shift of the whole scene, and may disagree by 15 pixels at most. On
`quickbird_rpc`, the five points are missed by 3.64 pixels before it and 0.10 after, or 0.13 when
each is left out.

Pansharpening
-------------
The multispectral image is first lined up with the panchromatic one, by one shift of up to 12 of its
pixels. Gram-Schmidt sharpening then simulates the panchromatic band by regression on the others.
Each run scores it at reduced resolution, beside bicubic enlargement.
"""
