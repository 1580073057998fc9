#ifndef NDWIRE_SRC_SCALAR_HOST_DEVICE_H_
#define NDWIRE_SRC_SCALAR_HOST_DEVICE_H_

// Marks arithmetic that is defined once for processors and GPUs.
#ifdef __CUDACC__
#define NDWIRE_HOST_DEVICE __host__ __device__
#else
#define NDWIRE_HOST_DEVICE
#endif

#endif  // NDWIRE_SRC_SCALAR_HOST_DEVICE_H_
