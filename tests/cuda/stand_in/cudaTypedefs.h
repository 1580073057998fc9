// The few functions of the CUDA driver that ndwire looks up at run time.

#ifndef NDWIRE_TESTS_CUDA_STAND_IN_CUDATYPEDEFS_H_
#define NDWIRE_TESTS_CUDA_STAND_IN_CUDATYPEDEFS_H_

enum CUresult { CUDA_SUCCESS = 0, CUDA_ERROR_UNKNOWN = 999 };

using CUdevice = int;
using CUcontext = struct StandInContext*;

using PFN_cuDeviceGet_v2000 = CUresult (*)(CUdevice* device, int ordinal);
using PFN_cuDevicePrimaryCtxRetain_v7000 = CUresult (*)(CUcontext* context,
                                                        CUdevice device);
using PFN_cuCtxPushCurrent_v4000 = CUresult (*)(CUcontext context);
using PFN_cuCtxPopCurrent_v4000 = CUresult (*)(CUcontext* context);

#endif  // NDWIRE_TESTS_CUDA_STAND_IN_CUDATYPEDEFS_H_
