//! The calls that are not implemented.

crate::declare::refused! {
    // Logging, and the tuning of emulated floats.
    export: cublasGetEmulationSpecialValuesSupport cublasGetFixedPointEmulationMantissaBitCountPointer
        cublasGetFixedPointEmulationMantissaBitOffset cublasGetFixedPointEmulationMantissaControl
        cublasGetFixedPointEmulationMaxMantissaBitCount cublasGetLoggerCallback cublasLoggerConfigure
        cublasSetEmulationSpecialValuesSupport cublasSetFixedPointEmulationMantissaBitCountPointer
        cublasSetFixedPointEmulationMantissaBitOffset cublasSetFixedPointEmulationMantissaControl
        cublasSetFixedPointEmulationMaxMantissaBitCount cublasSetLoggerCallback cublasXerbla;

    // Other routines on real numbers.
    export_with_64: cublasDgbmv_v2 cublasDgemmGroupedBatched cublasDrotm_v2 cublasDsbmv_v2 cublasDspmv_v2
        cublasDspr2_v2 cublasDspr_v2 cublasDsymm_v2 cublasDsymv_v2 cublasDsyr2_v2 cublasDsyr2k_v2 cublasDsyr_v2
        cublasDsyrk_v2 cublasDsyrkx cublasDtbmv_v2 cublasDtbsv_v2 cublasDtpmv_v2 cublasDtpsv_v2 cublasDtrmm_v2
        cublasDtrmv_v2 cublasDtrsv_v2 cublasGemmGroupedBatchedEx cublasRotmEx cublasSgbmv_v2 cublasSgemmGroupedBatched
        cublasSrotm_v2 cublasSsbmv_v2 cublasSspmv_v2 cublasSspr2_v2 cublasSspr_v2 cublasSsymm_v2 cublasSsymv_v2
        cublasSsyr2_v2 cublasSsyr2k_v2 cublasSsyr_v2 cublasSsyrk_v2 cublasSsyrkx cublasStbmv_v2 cublasStbsv_v2
        cublasStpmv_v2 cublasStpsv_v2 cublasStrmm_v2 cublasStrmv_v2 cublasStrsv_v2;
    export: cublasDgelsBatched cublasDgeqrfBatched cublasDgetrfBatched cublasDgetriBatched cublasDgetrsBatched
        cublasDmatinvBatched cublasDrotg_v2 cublasDrotmg_v2 cublasDtpttr cublasDtrttp cublasRotgEx cublasRotmgEx
        cublasSgelsBatched cublasSgeqrfBatched cublasSgetrfBatched cublasSgetriBatched cublasSgetrsBatched
        cublasSmatinvBatched cublasSrotg_v2 cublasSrotmg_v2 cublasStpttr cublasStrttp cublasUint8gemmBias;

    // Complex numbers.
    export_with_64: cublasCaxpy_v2 cublasCcopy_v2 cublasCdgmm cublasCdotc_v2 cublasCdotu_v2 cublasCgbmv_v2 cublasCgeam
        cublasCgemm3m cublasCgemm3mBatched cublasCgemm3mEx cublasCgemm3mStridedBatched cublasCgemmBatched
        cublasCgemmEx cublasCgemmStridedBatched cublasCgemm_v2 cublasCgemvBatched cublasCgemvStridedBatched
        cublasCgemv_v2 cublasCgerc_v2 cublasCgeru_v2 cublasChbmv_v2 cublasChemm_v2 cublasChemv_v2 cublasCher2_v2
        cublasCher2k_v2 cublasCher_v2 cublasCherk3mEx cublasCherkEx cublasCherk_v2 cublasCherkx cublasChpmv_v2
        cublasChpr2_v2 cublasChpr_v2 cublasCrot_v2 cublasCscal_v2 cublasCsrot_v2 cublasCsscal_v2 cublasCswap_v2
        cublasCsymm_v2 cublasCsymv_v2 cublasCsyr2_v2 cublasCsyr2k_v2 cublasCsyr_v2 cublasCsyrk3mEx cublasCsyrkEx
        cublasCsyrk_v2 cublasCsyrkx cublasCtbmv_v2 cublasCtbsv_v2 cublasCtpmv_v2 cublasCtpsv_v2 cublasCtrmm_v2
        cublasCtrmv_v2 cublasCtrsmBatched cublasCtrsm_v2 cublasCtrsv_v2 cublasDzasum_v2 cublasDznrm2_v2
        cublasIcamax_v2 cublasIcamin_v2 cublasIzamax_v2 cublasIzamin_v2 cublasScasum_v2 cublasScnrm2_v2 cublasZaxpy_v2
        cublasZcopy_v2 cublasZdgmm cublasZdotc_v2 cublasZdotu_v2 cublasZdrot_v2 cublasZdscal_v2 cublasZgbmv_v2
        cublasZgeam cublasZgemm3m cublasZgemmBatched cublasZgemmStridedBatched cublasZgemm_v2 cublasZgemvBatched
        cublasZgemvStridedBatched cublasZgemv_v2 cublasZgerc_v2 cublasZgeru_v2 cublasZhbmv_v2 cublasZhemm_v2
        cublasZhemv_v2 cublasZher2_v2 cublasZher2k_v2 cublasZher_v2 cublasZherk_v2 cublasZherkx cublasZhpmv_v2
        cublasZhpr2_v2 cublasZhpr_v2 cublasZrot_v2 cublasZscal_v2 cublasZswap_v2 cublasZsymm_v2 cublasZsymv_v2
        cublasZsyr2_v2 cublasZsyr2k_v2 cublasZsyr_v2 cublasZsyrk_v2 cublasZsyrkx cublasZtbmv_v2 cublasZtbsv_v2
        cublasZtpmv_v2 cublasZtpsv_v2 cublasZtrmm_v2 cublasZtrmv_v2 cublasZtrsmBatched cublasZtrsm_v2 cublasZtrsv_v2;
    export: cublasCgelsBatched cublasCgeqrfBatched cublasCgetrfBatched cublasCgetriBatched cublasCgetrsBatched
        cublasCmatinvBatched cublasCrotg_v2 cublasCtpttr cublasCtrttp cublasZgelsBatched cublasZgeqrfBatched
        cublasZgetrfBatched cublasZgetriBatched cublasZgetrsBatched cublasZmatinvBatched cublasZrotg_v2 cublasZtpttr
        cublasZtrttp;

    // Products that are spread over several devices.
    export: cublasXtCgemm cublasXtChemm cublasXtCher2k cublasXtCherk cublasXtCherkx cublasXtCreate cublasXtCspmm
        cublasXtCsymm cublasXtCsyr2k cublasXtCsyrk cublasXtCsyrkx cublasXtCtrmm cublasXtCtrsm cublasXtDestroy
        cublasXtDeviceSelect cublasXtDgemm cublasXtDspmm cublasXtDsymm cublasXtDsyr2k cublasXtDsyrk cublasXtDsyrkx
        cublasXtDtrmm cublasXtDtrsm cublasXtGetBlockDim cublasXtGetNumBoards cublasXtGetPinningMemMode
        cublasXtMaxBoards cublasXtSetBlockDim cublasXtSetCpuRatio cublasXtSetCpuRoutine cublasXtSetPinningMemMode
        cublasXtSgemm cublasXtSspmm cublasXtSsymm cublasXtSsyr2k cublasXtSsyrk cublasXtSsyrkx cublasXtStrmm
        cublasXtStrsm cublasXtZgemm cublasXtZhemm cublasXtZher2k cublasXtZherk cublasXtZherkx cublasXtZspmm
        cublasXtZsymm cublasXtZsyr2k cublasXtZsyrk cublasXtZsyrkx cublasXtZtrmm cublasXtZtrsm;

    // The API without handles. Most of its routines return no status, and a program asks `cublasGetError` for one.
    export: cublasAlloc cublasCaxpy cublasCcopy cublasCdotc cublasCdotu cublasCgbmv cublasCgemm cublasCgemv
        cublasCgerc cublasCgeru cublasChbmv cublasChemm cublasChemv cublasCher cublasCher2 cublasCher2k cublasCherk
        cublasChpmv cublasChpr cublasChpr2 cublasCrot cublasCrotg cublasCscal cublasCsrot cublasCsscal cublasCswap
        cublasCsymm cublasCsymv cublasCsyr cublasCsyr2 cublasCsyr2k cublasCsyrk cublasCtbmv cublasCtbsv cublasCtpmv
        cublasCtpsv cublasCtrmm cublasCtrmv cublasCtrsm cublasCtrsv cublasDasum cublasDaxpy cublasDcopy cublasDdot
        cublasDgbmv cublasDgemm cublasDgemv cublasDger cublasDnrm2 cublasDrot cublasDrotg cublasDrotm cublasDrotmg
        cublasDsbmv cublasDscal cublasDspmv cublasDspr cublasDspr2 cublasDswap cublasDsymm cublasDsymv cublasDsyr
        cublasDsyr2 cublasDsyr2k cublasDsyrk cublasDtbmv cublasDtbsv cublasDtpmv cublasDtpsv cublasDtrmm cublasDtrmv
        cublasDtrsm cublasDtrsv cublasDzasum cublasDznrm2 cublasFree cublasGetError cublasGetVersion cublasIcamax
        cublasIcamin cublasIdamax cublasIdamin cublasInit cublasIsamax cublasIsamin cublasIzamax cublasIzamin
        cublasSasum cublasSaxpy cublasScasum cublasScnrm2 cublasScopy cublasSdot cublasSetKernelStream cublasSgbmv
        cublasSgemm cublasSgemv cublasSger cublasShutdown cublasSnrm2 cublasSrot cublasSrotg cublasSrotm cublasSrotmg
        cublasSsbmv cublasSscal cublasSspmv cublasSspr cublasSspr2 cublasSswap cublasSsymm cublasSsymv cublasSsyr
        cublasSsyr2 cublasSsyr2k cublasSsyrk cublasStbmv cublasStbsv cublasStpmv cublasStpsv cublasStrmm cublasStrmv
        cublasStrsm cublasStrsv cublasZaxpy cublasZcopy cublasZdotc cublasZdotu cublasZdrot cublasZdscal cublasZgbmv
        cublasZgemm cublasZgemv cublasZgerc cublasZgeru cublasZhbmv cublasZhemm cublasZhemv cublasZher cublasZher2
        cublasZher2k cublasZherk cublasZhpmv cublasZhpr cublasZhpr2 cublasZrot cublasZrotg cublasZscal cublasZswap
        cublasZsymm cublasZsymv cublasZsyr cublasZsyr2 cublasZsyr2k cublasZsyrk cublasZtbmv cublasZtbsv cublasZtpmv
        cublasZtpsv cublasZtrmm cublasZtrmv cublasZtrsm cublasZtrsv;
}
