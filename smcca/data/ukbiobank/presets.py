"""The sub-studies and confounds of Radosavljević et al. (2025), matched to fields by their names."""

from smcca.data.spec import BlockSpec, field_range

BLOCKS = {
    "ukb-dmri": BlockSpec(label="dMRI tract measures", fields=["25488-25730"], instance=[2]),
    "ukb-food-preferences": BlockSpec(label="Food preferences", fields=["20600-20749"], instance=[0]),
    "ukb-nmr": BlockSpec(label="NMR metabolomics", fields=["23400-23648"], instance=[0]),
    # Measurements only, without flags and device IDs. The first reading, as angles cannot be averaged.
    "ukb-refractometry": BlockSpec(
        label="Refractometry",
        fields=["5084-5089", "5096-5119", "5132-5135", "5156-5163"],
        instance=[0],
        array=0,
    ),
}

# Name -> its field, then the field that held it in older exports.
CONFOUND_FIELDS = {
    "sex": (31,),
    "age": (21003,),
    "white_british": (21000,),
    "income": (738,),
    "townsend": (22189, 189),
    "bmi": (21001,),
    "alcohol": (1558,),
    "smoking": (20116,),
    "east": (22688, 20074),
    "north": (22689, 20075),
}
CONFOUND_LABELS = {
    "sex": "Sex",
    "age": "Age",
    "white_british": "White British",
    "income": "Household income",
    "townsend": "Townsend index",
    "bmi": "BMI",
    "alcohol": "Alcohol intake",
    "smoking": "Smoking",
    "east": "Home easting",
    "north": "Home northing",
}
CONFOUND_TERMS = [*CONFOUND_FIELDS, "age^2", "age*sex", "age^2*sex"]
RECORDED_ONCE = (31, 189, 22189)
WHITE_BRITISH = "British"


def fields_of(preset: str) -> list[int]:
    return [field for text in BLOCKS[preset].fields for field in field_range(text)]
