//! Written by `tools/dev math fit`.

// Some coefficients are near to constants that have names.
#![allow(clippy::approx_constant, clippy::excessive_precision)]

use super::*;

/// π
pub(crate) const PI: Pair = Pair { high: 3.1415927, low: -8.742278e-08 };

/// 2/π
pub(crate) const FRAC_2_PI: Pair = Pair { high: 0.63661975, low: 2.5682553e-08 };

/// 1/√π
pub(crate) const FRAC_1_SQRT_PI: Pair = Pair { high: 0.5641896, low: -2.9317691e-08 };

/// 1/√2
pub(crate) const FRAC_1_SQRT_2: Pair = Pair { high: 0.70710677, low: 1.21016175e-08 };

/// 1/3
pub(crate) const ONE_THIRD: Pair = Pair { high: 0.33333334, low: -9.934108e-09 };

/// ln 2
pub(crate) const LN_2: Pair = Pair { high: 0.6931472, low: -1.9046542e-09 };

/// ln 10
pub(crate) const LN_10: Pair = Pair { high: 2.3025851, low: -3.1975436e-08 };

/// ln π
pub(crate) const LN_PI: Pair = Pair { high: 1.1447299, low: 3.317301e-08 };

/// 1 / ln 2
pub(crate) const LOG2_E: Pair = Pair { high: 1.442695, low: 1.925963e-08 };

/// 1 / ln 10
pub(crate) const LOG10_E: Pair = Pair { high: 0.4342945, low: -1.010305e-08 };

/// ln 2. The first part times any exponent is exact.
pub(crate) const LN_2_PARTS: &[Float] = &[
    0.69314575, 1.4286068e-06,
];

/// (e^r - 1 - r) / r², for 28.2 bits of the result.
pub(crate) const EXP: &[Float] = &[
    0.0013821733, 0.008368675, 0.041668255, 0.16666521, 0.49999994,
];

/// (e^r - 1 - r - r²/2) / r³, for 31.0 bits of the result.
pub(crate) const EXPM1: &[Float] = &[
    0.00019740763, 0.001393335, 0.008333569, 0.04166648, 0.16666666,
];

/// (ln(1 + f) - f) / f², for 27.8 bits of the result.
pub(crate) const LOG: &[Float] = &[
    -0.07621332, 0.12907867, -0.13244903, 0.14181308, -0.16608755, 0.20001997, -0.250016, 0.33333325,
    -0.49999988,
];

/// (atanh s - s - s³/3) / s⁵ in s², for 36.8 bits of the result.
pub(crate) const PRECISE_LOG: &[Float] = &[
    0.11709695, 0.14273548, 0.20000076,
];

/// (tanh x - x) / x³ in x², for 27.7 bits of the result.
pub(crate) const TANH: &[Float] = &[
    -0.00035845104, 0.002301384, -0.007946176, 0.021486748, -0.053879857, 0.13332346, -0.33333296,
];

/// m^-⅓ from 1 to 2, for 17.4 bits of the result.
pub(crate) const RCBRT: &[Float] = &[
    -0.017014543, 0.15603793, -0.59777343, 1.2436409, -1.565925, 1.7810284,
];

/// The same at 1, 2 and 4.
pub(crate) const RCBRT_OF_POWERS: &[Float] = &[
    1.0, 0.7937005, 0.62996054,
];

/// Below this, `FRAC_PI_2_PARTS` suffice.
pub(crate) const LARGE_ANGLE: Float = 4096.0;

/// π/2. Each part but the last, times the quadrants in an angle that is not large, is exact.
pub(crate) const FRAC_PI_2_PARTS: &[Float] = &[
    1.5708008, -4.4535846e-06, -8.706138e-10, 6.223372e-14,
];

/// Four words of 2/π, from each word on.
pub(crate) const FRAC_2_PI_WORDS: &[[Bits; 4]] = &[
    [0x00000000, 0xa2f9836e, 0x4e441529, 0xfc2757d1],
    [0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0],
    [0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599],
    [0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041],
    [0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab],
];

/// (sin r - r) / r³ in r², for 27.9 bits of the result.
pub(crate) const SIN: &[Float] = &[
    -0.00019518072, 0.008332188, -0.16666655,
];

/// (cos r - 1) / r² in r², for 33.0 bits of the result.
pub(crate) const COS: &[Float] = &[
    2.4432338e-05, -0.001388731, 0.041666646, -0.5,
];

/// (asin x - x) / x³ in x², for 27.6 bits of the result.
pub(crate) const ASIN: &[Float] = &[
    0.042157013, 0.024185503, 0.04546902, 0.0749531, 0.16666752,
];

/// (atan x - x) / x³ in x², for 28.5 bits of the result.
pub(crate) const ATAN: &[Float] = &[
    -0.0017903509, 0.010899502, -0.031148667, 0.057927046, -0.08401576, 0.109515056, -0.14264102, 0.19998534,
    -0.333333,
];

/// erf rounds to 1 from here up.
pub(crate) const ERF_LIMIT: Float = 4.0;

/// erf(x) / x - 1 in x², for 29.3 bits of the result.
pub(crate) const ERF: &[Float] = &[
    7.846108e-05, -0.0008007878, 0.005188074, -0.026853692, 0.11283583, -0.37612626, 0.12837917,
];

/// ln erfc x in x - 1, for 26.9 bits of the result.
pub(crate) const LOG_ERFC: &[Float] = &[
    0.00016379857, -0.0017457607, 0.009784215, -0.041437753, -0.8431349, -2.6389651, -1.8496056,
];

/// erfcx(x) / t in t = 4 / (x + 4), for 26.2 bits.
pub(crate) const ERFCX: &[Piece] = &[
    Piece {
        start: 0.0,
        centre: Pair { high: 0.25, low: 0.0 },
        higher: &[
            0.17705423, 0.27161485, 0.3243284, 0.36052814, 0.36580613, 0.34181008,
        ],
        lower: &[
            Pair { high: 0.2975273, low: 1.1612083e-08 }, Pair { high: 0.24306528, low: -4.956543e-09 },
            Pair { high: 0.18741688, low: 2.3970979e-09 },
        ],
    },
    Piece {
        start: 0.5,
        centre: Pair { high: 0.75, low: 0.0 },
        higher: &[
            -0.03561468, 1.3265002, 3.2954552, 4.65731, 4.774514, 3.7934573,
        ],
        lower: &[
            Pair { high: 2.3898466, low: -2.8002878e-09 }, Pair { high: 1.1963947, low: -2.8725395e-08 },
            Pair { high: 0.46817958, low: 1.1578882e-08 },
        ],
    },
];

/// erfinv(y) / y in w = -ln(1 - y²) up to 4, and then in 2√w, for 28.0 bits.
pub(crate) const ERFINV: &[Piece] = &[
    Piece {
        start: 0.0,
        centre: Pair { high: 2.0, low: 0.0 },
        higher: &[
            -9.588838e-09, 6.5545905e-08, 3.0219402e-07, -4.8617626e-06, 7.6112037e-06, 0.00021592027,
            -0.0016921732,
        ],
        lower: &[
            Pair { high: -0.0019681356, low: 9.234066e-11 }, Pair { high: 0.24976808, low: -3.5377057e-09 },
            Pair { high: 1.3772153, low: -5.5262934e-08 },
        ],
    },
    Piece {
        start: 4.0,
        centre: Pair { high: 5.25, low: 0.0 },
        higher: &[
            -3.4036177e-07, -2.3471832e-06, 1.3952239e-05, -4.3335967e-06, -0.00018629606, 0.0009483928,
            -0.0028342532,
        ],
        lower: &[
            Pair { high: 0.0062877242, low: -1.6447485e-10 }, Pair { high: 0.49487475, low: 3.0336744e-09 },
            Pair { high: 2.4592228, low: 1.04533605e-07 },
        ],
    },
    Piece {
        start: 6.5,
        centre: Pair { high: 9.0, low: 0.0 },
        higher: &[
            -4.338362e-09, 1.6488439e-08, -8.115382e-09, 1.14531105e-07, -1.3500365e-06, 9.379769e-06,
            -5.3684562e-05,
        ],
        lower: &[
            Pair { high: 8.175708e-05, low: 1.8825566e-12 }, Pair { high: 0.50511634, low: 1.2254535e-08 },
            Pair { high: 4.3447537, low: 8.257731e-08 },
        ],
    },
    Piece {
        start: 11.5,
        centre: Pair { high: 16.0, low: 0.0 },
        higher: &[
            -8.6872783e-13, 1.153552e-11, -1.1716302e-10, 1.4967295e-09, -1.600784e-08, 7.8865455e-08,
            2.3879106e-06,
        ],
        lower: &[
            Pair { high: -0.00011747153, low: 3.369163e-12 }, Pair { high: 0.50380343, low: -5.118653e-09 },
            Pair { high: 7.877114, low: -2.1262592e-07 },
        ],
    },
];

/// ln Γ(2 + z), for 28.7 bits.
pub(crate) const LOG_GAMMA: &[Piece] = &[
    Piece {
        start: -0.5,
        centre: Pair { high: 0.0, low: 0.0 },
        higher: &[
            -0.00026952382, 0.0005697994, -0.0011780191, 0.0028790652, -0.007387397, 0.020581601, -0.06735222,
        ],
        lower: &[
            Pair { high: 0.32246703, low: -1.032165e-08 }, Pair { high: 0.42278433, low: 6.0511063e-09 },
            Pair { high: 0.0, low: 0.0 },
        ],
    },
];

/// (ln 2π - 1) / 2
pub(crate) const STIRLING_CONSTANT: Pair = Pair { high: 0.41893855, low: -1.4168145e-08 };

/// x times the rest of Stirling's series, in 1/x², for 29.3 bits of the result.
pub(crate) const STIRLING: &[Float] = &[
    -0.0027626534, 0.083333276,
];

/// J0(x), for 29.0 bits.
pub(crate) const J0: &[Piece] = &[
    Piece {
        start: 0.0,
        centre: Pair { high: 0.65, low: 0.0 },
        higher: &[
            -1.02734774e-07, -3.3508167e-07, 5.577016e-06, 3.3003216e-05, -0.00035632268, -0.0015903574,
            0.012958024, 0.038284767,
        ],
        lower: &[
            Pair { high: -0.21153855, low: -3.1143274e-10 }, Pair { high: -0.30813545, low: 9.088856e-09 },
            Pair { high: 0.8971316, low: 2.6956162e-08 },
        ],
    },
    Piece {
        start: 1.3,
        centre: Pair { high: 2.4048254, low: 1.08705905e-07 },
        higher: &[
            5.4124136e-08, -5.2535546e-07, -4.366349e-06, 4.3735574e-05, 0.0002644031, -0.0021942107,
            -0.008657679, 0.056601778,
        ],
        lower: &[
            Pair { high: 0.1079387, low: 3.3529157e-09 }, Pair { high: -0.5191475, low: 1.7942787e-08 },
            Pair { high: 0.0, low: 0.0 },
        ],
    },
    Piece {
        start: 4.0,
        centre: Pair { high: 5.520078, low: -7.1934146e-08 },
        higher: &[
            -3.2876443e-08, 5.454952e-07, 3.1933673e-06, -4.6468977e-05, -0.0001751782, 0.0022573974,
            0.0046310388, -0.05298854,
        ],
        lower: &[
            Pair { high: -0.030820651, low: -6.110607e-11 }, Pair { high: 0.3402648, low: 8.731803e-09 },
            Pair { high: 0.0, low: 0.0 },
        ],
    },
    Piece {
        start: 7.0,
        centre: Pair { high: 8.653728, low: 3.8147792e-07 },
        higher: &[
            -3.248709e-08, -8.7256e-07, -3.1980726e-06, 4.3057196e-05, 0.00011010565, -0.002062448,
            -0.0025106028, 0.044033255,
        ],
        lower: &[
            Pair { high: 0.015684003, low: 4.0913534e-10 }, Pair { high: -0.2714523, low: -4.865313e-09 },
            Pair { high: 0.0, low: 0.0 },
        ],
    },
];

/// Y0(x), for 26.4 bits.
pub(crate) const Y0: &[Piece] = &[
    Piece {
        start: 0.5,
        centre: Pair { high: 0.893577, low: -1.3357979e-08 },
        higher: &[
            -0.74984014, 0.011304458, -0.1606687, 0.21540688, -0.20513271, 0.21839169, -0.22613053,
            0.22055852,
        ],
        lower: &[
            Pair { high: -0.49207887, low: 1.687942e-09 }, Pair { high: 0.8794208, low: -2.3831554e-08 },
            Pair { high: 0.0, low: 0.0 },
        ],
    },
    Piece {
        start: 1.1,
        centre: Pair { high: 1.75, low: 0.0 },
        higher: &[
            -0.00037958243, 0.00062352576, -0.00076696684, 0.0016533573, -0.003924283, 0.00696234,
            0.0006466234, 0.029645933,
        ],
        lower: &[
            Pair { high: -0.30531022, low: 1.2207957e-09 }, Pair { high: 0.253973, low: 4.286579e-09 },
            Pair { high: 0.46549264, low: -5.756127e-09 },
        ],
    },
    Piece {
        start: 2.4,
        centre: Pair { high: 3.9576783, low: 1.0129118e-07 },
        higher: &[
            -9.672347e-08, -2.1749673e-07, -4.652662e-06, 5.081989e-05, 0.0001949848, -0.002183458,
            -0.0068524377, 0.058523808,
        ],
        lower: &[
            Pair { high: 0.050855894, low: -8.5572646e-11 }, Pair { high: -0.40254268, low: 9.392023e-09 },
            Pair { high: 0.0, low: 0.0 },
        ],
    },
    Piece {
        start: 5.2,
        centre: Pair { high: 7.086051, low: 7.305812e-08 },
        higher: &[
            -4.9962283e-09, 6.075506e-07, 2.6724247e-06, -4.6023622e-05, -0.00014060398, 0.0021760315,
            0.003318356, -0.04802408,
        ],
        lower: &[
            Pair { high: -0.021175237, low: -3.399309e-10 }, Pair { high: 0.3000976, low: 7.071636e-10 },
            Pair { high: 0.0, low: 0.0 },
        ],
    },
];

/// A of Y0(x) = A ln x + B, in x², for 24.6 bits of the result.
pub(crate) const Y0_BY_LOG: &[Float] = &[
    -0.00025951932, 0.009940416, -0.15915412, 0.63661975,
];

/// B of the same, for 28.4 bits of the result.
pub(crate) const Y0_REGULAR: &[Float] = &[
    0.0005347578, -0.016073626, 0.17760603, -0.0738043,
];

/// Hankel's P of order 0, in 1/x², for 28.9 bits of the result.
pub(crate) const HANKEL_P0: &[Float] = &[
    -0.43845567, 0.11105913, -0.070309825, 1.0,
];

/// x Q of the same, for 26.8 bits of the result.
pub(crate) const HANKEL_Q0: &[Float] = &[
    -0.18979992, 0.07297417, -0.1249995,
];

/// I0(x) / (e^x √t) in t = 4 / (x + 4), for 26.1 bits.
pub(crate) const I0: &[Piece] = &[
    Piece {
        start: 0.0,
        centre: Pair { high: 0.15, low: 0.0 },
        higher: &[
            0.6668677, 0.41325837, 0.2587028, 0.20199987, 0.16612762, 0.14340405,
        ],
        lower: &[
            Pair { high: 0.13243979, low: 2.2396598e-09 }, Pair { high: 0.13784657, low: -6.135643e-09 },
            Pair { high: 0.21758105, low: -3.4486674e-09 },
        ],
    },
    Piece {
        start: 0.3,
        centre: Pair { high: 0.45, low: 0.0 },
        higher: &[
            -8.119781, -6.905903, 0.98500663, 3.0449605, 1.96157, 0.95919085,
        ],
        lower: &[
            Pair { high: 0.48286408, low: -2.0904056e-09 }, Pair { high: 0.28994694, low: 5.8802634e-09 },
            Pair { high: 0.2769073, low: -2.5337947e-09 },
        ],
    },
    Piece {
        start: 0.6,
        centre: Pair { high: 0.8, low: 0.0 },
        higher: &[
            -2.527945, 4.5812254, -0.04532714, -4.3285584, 0.7641205, 4.775227,
        ],
        lower: &[
            Pair { high: 3.6478262, low: -3.407861e-08 }, Pair { high: 1.4763169, low: -4.967013e-08 },
            Pair { high: 0.5207351, low: 1.0116309e-08 },
        ],
    },
];

/// J1(x), for 27.3 bits.
pub(crate) const J1: &[Piece] = &[
    Piece {
        start: 0.0,
        centre: Pair { high: 0.0, low: 0.0 },
        higher: &[
            -4.9442665e-08, 8.761789e-07, -4.5479345e-07, -5.360951e-05, -5.711572e-07, 0.0026044769,
            -9.6496926e-08, -0.062499985,
        ],
        lower: &[
            Pair { high: -8.2317947e-10, low: -1.0062931e-17 }, Pair { high: 0.5, low: 8.304007e-12 },
            Pair { high: 0.0, low: 0.0 },
        ],
    },
    Piece {
        start: 2.0,
        centre: Pair { high: 3.831706, low: -7.685059e-08 },
        higher: &[
            2.5140794e-08, -5.4147387e-07, -3.0002436e-06, 4.6132758e-05, 0.00017459846, -0.002233047,
            -0.005179675, 0.053410415,
        ],
        lower: &[
            Pair { high: 0.05255614, low: -6.4700895e-10 }, Pair { high: -0.4027594, low: 9.12389e-09 },
            Pair { high: 0.0, low: 0.0 },
        ],
    },
    Piece {
        start: 5.4,
        centre: Pair { high: 7.015587, low: -1.8321172e-07 },
        higher: &[
            -1.04733715e-08, 5.6997374e-07, 2.3656137e-06, -4.5012886e-05, -0.00012548105, 0.0021056044,
            0.0031302837, -0.046970483,
        ],
        lower: &[
            Pair { high: -0.021389212, low: 4.106684e-10 }, Pair { high: 0.30011576, low: -1.1493417e-08 },
            Pair { high: 0.0, low: 0.0 },
        ],
    },
];

/// Y1(x), for 26.4 bits.
pub(crate) const Y1: &[Piece] = &[
    Piece {
        start: 0.5,
        centre: Pair { high: 0.7, low: 0.0 },
        higher: &[
            -40.677456, 28.330673, -15.337898, 10.733715, -7.67548, 5.3540497, -3.7289388, 2.5283046,
        ],
        lower: &[
            Pair { high: -1.5637164, low: 2.8021017e-09 }, Pair { high: 1.3854064, low: 4.2882455e-08 },
            Pair { high: -1.1032499, low: 1.9108391e-08 },
        ],
    },
    Piece {
        start: 0.9,
        centre: Pair { high: 1.25, low: 0.0 },
        higher: &[
            -0.06618638, 0.08455206, -0.08304629, 0.102701835, -0.13018474, 0.16365232, -0.20351195,
            0.1829546,
        ],
        lower: &[
            Pair { high: -0.18509768, low: -4.3213966e-09 }, Pair { high: 0.72570807, low: 2.9717574e-08 },
            Pair { high: -0.58436406, low: 1.9886022e-08 },
        ],
    },
    Piece {
        start: 1.6,
        centre: Pair { high: 2.1971414, low: -8.288927e-08 },
        higher: &[
            -6.0800576e-05, 0.00025363575, -0.0005580757, 0.0010749663, -0.0025809128, 0.007418855,
            -0.0047994033, -0.03285705,
        ],
        lower: &[
            Pair { high: -0.11851449, low: -9.34813e-10 }, Pair { high: 0.5207864, low: 3.3171763e-09 },
            Pair { high: 0.0, low: 0.0 },
        ],
    },
    Piece {
        start: 3.2,
        centre: Pair { high: 5.429681, low: 2.1651435e-07 },
        higher: &[
            -2.8116586e-08, -6.713963e-07, -2.883124e-06, 4.6693764e-05, 0.00014678201, -0.0021661345,
            -0.0041602245, 0.050947968,
        ],
        lower: &[
            Pair { high: 0.031338695, low: -1.7405368e-09 }, Pair { high: -0.34031805, low: 7.088351e-09 },
            Pair { high: 0.0, low: 0.0 },
        ],
    },
    Piece {
        start: 6.4,
        centre: Pair { high: 8.596005, low: 4.2857286e-07 },
        higher: &[
            4.3063082e-08, 9.619212e-07, 3.4899517e-06, -4.062138e-05, -9.9333585e-05, 0.0020165646,
            0.0024215092, -0.04340483,
        ],
        lower: &[
            Pair { high: -0.015789468, low: -3.4842143e-11 }, Pair { high: 0.27145994, low: -1.2042415e-08 },
            Pair { high: 0.0, low: 0.0 },
        ],
    },
];

/// A of Y1(x) = x (A ln x + B) - 2 / πx, in x², for 24.6 bits of the result.
pub(crate) const Y1_BY_LOG: &[Float] = &[
    -2.685487e-05, 0.0016545585, -0.039788324, 0.31830987,
];

/// B of the same, for 26.4 bits of the result.
pub(crate) const Y1_REGULAR: &[Float] = &[
    7.4352225e-05, -0.0029566311, 0.05434886, -0.1960571,
];

/// Hankel's P of order 1, in 1/x², for 28.7 bits of the result.
pub(crate) const HANKEL_P1: &[Float] = &[
    0.5236379, -0.14294547, 0.11718444, 1.0,
];

/// x Q of the same, for 26.5 bits of the result.
pub(crate) const HANKEL_Q1: &[Float] = &[
    0.23438515, -0.1022302, 0.37499943,
];

/// I1(x) / (e^x x t √t) in t = 4 / (x + 4), for 26.5 bits.
pub(crate) const I1: &[Piece] = &[
    Piece {
        start: 0.0,
        centre: Pair { high: 0.15, low: 0.0 },
        higher: &[
            -0.04864041, 0.12555845, 0.19531848, 0.20371413, 0.19101083, 0.16687316,
        ],
        lower: &[
            Pair { high: 0.13636106, low: 7.204572e-10 }, Pair { high: 0.10191229, low: 3.6319527e-09 },
            Pair { high: 0.062566474, low: 8.4159435e-10 },
        ],
    },
    Piece {
        start: 0.3,
        centre: Pair { high: 0.45, low: 0.0 },
        higher: &[
            4.536498, 0.16013044, -1.7257969, -0.5170563, 0.48273906, 0.64778405,
        ],
        lower: &[
            Pair { high: 0.46658605, low: 1.1499096e-09 }, Pair { high: 0.26061612, low: -1.9234756e-09 },
            Pair { high: 0.112114854, low: -5.2376374e-11 },
        ],
    },
    Piece {
        start: 0.6,
        centre: Pair { high: 0.8, low: 0.0 },
        higher: &[
            -0.68640184, -0.6813747, 1.0329659, 0.06468725, -0.96460974, 0.118123904,
        ],
        lower: &[
            Pair { high: 1.0738676, low: 7.573645e-09 }, Pair { high: 0.8350186, low: -6.9784347e-09 },
            Pair { high: 0.29056364, low: 3.7883603e-09 },
        ],
    },
];
