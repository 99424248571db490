"""CCA and PLS for cohort data in which whole sub-studies are missing."""

from smcca.lazy import lazy_names

__version__ = "0.2.2"

_HOMES = {
    "Analysis": "analysis.analysis",
    "CCA": "models.cca",
    "Cohort": "cohort.cohort",
    "ConvergenceWarning": "errors",
    "DataError": "errors",
    "GenerativeModel": "simulation.generative",
    "MultisetCCA": "models.multiset",
    "PLS": "models.cca",
    "Report": "runner.report",
    "Screen": "cohort.screening",
    "SparseCCA": "models.sparse",
    "StudySpec": "data.spec",
    "analyse": "analysis.analyse",
    "analyse_pairs": "analysis.pairs",
    "appraise": "planning.appraisal",
    "bootstrap": "inference.bootstrap",
    "compare_methods": "simulation.comparison",
    "compare_on_simulations": "simulation.comparison",
    "cross_validate": "inference.cross_validation",
    "describe_missingness": "cohort.missingness",
    "estimate_covariance": "covariance.estimation",
    "estimate_decay": "simulation.generative",
    "load_model": "storage",
    "load_study": "data.load",
    "planning": "planning/",
    "plot": "plot/",
    "read_permutations": "data.permutations",
    "read_table": "data.tables",
    "replicate": "analysis.replication",
    "sample_size": "planning.sample_size",
    "sampling_error": "planning.sampling_error",
    "save_model": "storage",
    "sections": "analysis.sections/",
    "significance": "inference.significance",
    "simulate_cohort": "simulation.cohort",
    "simulation": "simulation/",
    "stability": "inference.stability",
    "weakest_correlation": "planning.sample_size",
}
__all__ = [name for name, home in _HOMES.items() if not home.endswith("/")]
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
