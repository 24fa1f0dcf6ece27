"""The default priors that several models share."""

# Those of NICE DSU Technical Support Document 25.
WIDE_SD = "uniform(0, 5)"
UNIFORM_CORRELATION = "uniform(-1, 1)"
FLAT_MATRIX = "lkj(1)"  # of correlations

FEW_STUDIES = 3  # so few say too little of an SD for the wide prior
FEW_STUDIES_SD = "halfnormal(1)"

# As a mean's default, this is on its chance, whatever the link.
UNIFORM_CHANCE = "beta(1, 1)"
CONTRAST_PRIOR = "normal(0, 10)"
# After Menten and Lesaffre (2015), who give no bounds for their uniform SDs.
PAPER_MEAN, PAPER_SD = "normal(0, 1.69)", "uniform(0, 2)"
