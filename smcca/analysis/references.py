"""The works that a methods paragraph may cite, by their citation in the text."""

from collections.abc import Iterable

_WORKS = {
    "Dempster et al. 1977": (
        "Dempster AP, Laird NM, Rubin DB (1977). Maximum likelihood from incomplete data via the EM "
        "algorithm. Journal of the Royal Statistical Society, Series B 39:1-38."
    ),
    "Helmer et al. 2020": (
        "Helmer M, Warrington S, Mohammadi-Nejad AR, et al. (2020). On stability of canonical "
        "correlation analysis and partial least squares with application to brain-behavior associations. "
        "bioRxiv, doi:10.1101/2020.08.25.265546. Published in 2024 in Communications Biology 7:217, "
        "doi:10.1038/s42003-024-05869-4."
    ),
    "Higham 2002": (
        "Higham NJ (2002). Computing the nearest correlation matrix: a problem from finance. "
        "IMA Journal of Numerical Analysis 22:329-343."
    ),
    "Holm 1979": (
        "Holm S (1979). A simple sequentially rejective multiple test procedure. "
        "Scandinavian Journal of Statistics 6:65-70."
    ),
    "Hotelling 1936": "Hotelling H (1936). Relations between two sets of variates. Biometrika 28:321-377.",
    "Kettenring 1971": (
        "Kettenring JR (1971). Canonical analysis of several sets of variables. Biometrika 58:433-451."
    ),
    "Kish 1965": "Kish L (1965). Survey Sampling. New York: Wiley.",
    "Mazumder et al. 2010": (
        "Mazumder R, Hastie T, Tibshirani R (2010). Spectral regularization algorithms for learning large "
        "incomplete matrices. Journal of Machine Learning Research 11:2287-2322."
    ),
    "Nadeau and Bengio 2003": (
        "Nadeau C, Bengio Y (2003). Inference for the generalization error. Machine Learning 52:239-281."
    ),
    "Radosavljević et al. 2025": (
        "Radosavljević L, Smith SM, Nichols TE (2025). Accounting for structured missingness in canonical "
        "correlation analysis. medRxiv, doi:10.1101/2025.10.09.25337581."
    ),
    "Rao and Wu 1988": (
        "Rao JNK, Wu CFJ (1988). Resampling inference with complex survey data. "
        "Journal of the American Statistical Association 83:231-241."
    ),
    "van Buuren 2018": (
        "van Buuren S (2018). Flexible Imputation of Missing Data, 2nd edition. "
        "Boca Raton: Chapman & Hall/CRC."
    ),
    "Vinod 1976": (
        "Vinod HD (1976). Canonical ridge and econometrics of joint production. "
        "Journal of Econometrics 4:147-166."
    ),
    "Wegelin 2000": (
        "Wegelin JA (2000). A survey of partial least squares (PLS) methods, with emphasis on the two-block "
        "case. Technical Report 371, Department of Statistics, University of Washington."
    ),
    "Westfall and Young 1993": (
        "Westfall PH, Young SS (1993). Resampling-Based Multiple Testing: Examples and Methods for p-Value "
        "Adjustment. New York: Wiley."
    ),
    "Winkler et al. 2020": (
        "Winkler AM, Renaud O, Smith SM, Nichols TE (2020). Permutation inference for canonical correlation "
        "analysis. NeuroImage 220:117065."
    ),
    "Witten et al. 2009": (
        "Witten DM, Tibshirani R, Hastie T (2009). A penalized matrix decomposition, with applications to "
        "sparse principal components and canonical correlation analysis. Biostatistics 10:515-534."
    ),
}


def references(paragraphs: Iterable[str]) -> list[str]:
    """The works that these paragraphs cite, in alphabetical order."""
    text = " ".join(paragraphs).replace("(", "")
    return [work for citation, work in _WORKS.items() if citation in text]
