"""The works that the methods text can cite. A report lists only those that it does."""

WORKS = {
    "Begg and Greenes 1983": "Begg CB, Greenes RA. Assessment of diagnostic tests when disease "
    "verification is subject to selection bias. Biometrics 1983;39:207.",
    "Breslow and Clayton 1993": "Breslow NE, Clayton DG. Approximate inference in generalized "
    "linear mixed models. J Am Stat Assoc 1993;88:9.",
    "Büyükkaramikli et al. 2019": "Büyükkaramikli NC, et al. TECH-VER: a verification checklist to "
    "reduce errors in models and improve their credibility. PharmacoEconomics 2019;37:1391.",
    "Chu and Cole 2006": "Chu H, Cole SR. Bivariate meta-analysis of sensitivity and specificity "
    "with sparse data: a generalized linear mixed model approach. J Clin Epidemiol 2006;59:1331.",
    "Fenwick et al. 2001": "Fenwick E, Claxton K, Sculpher M. Representing uncertainty: the role "
    "of cost-effectiveness acceptability curves. Health Econ 2001;10:779.",
    "Hoffman and Gelman 2014": "Hoffman MD, Gelman A. The No-U-Turn sampler: adaptively setting "
    "path lengths in Hamiltonian Monte Carlo. J Mach Learn Res 2014;15:1593.",
    "Hoyer and Kuss 2018": "Hoyer A, Kuss O. Meta-analysis for the comparison of two diagnostic "
    "tests to a common gold standard: a generalized linear mixed model approach. Stat Methods Med "
    "Res 2018;27:1410.",
    "Husereau et al. 2022": "Husereau D, Drummond M, Augustovski F, et al. Consolidated Health "
    "Economic Evaluation Reporting Standards 2022 (CHEERS 2022) statement: updated reporting "
    "guidance for health economic evaluations. BMJ 2022;376:e067975.",
    "Jones et al. 2006": "Jones GL, Haran M, Caffo BS, Neath R. Fixed-width output analysis for "
    "Markov chain Monte Carlo. J Am Stat Assoc 2006;101:1537.",
    "Jones et al. 2019": "Jones HE, Gatsonis CA, Trikalinos TA, Welton NJ, Ades AE. Quantifying "
    "how diagnostic test accuracy depends on threshold in a meta-analysis. Stat Med 2019;38:4789.",
    "Menten and Lesaffre 2015": "Menten J, Lesaffre E. A general framework for comparative "
    "Bayesian meta-analysis of diagnostic studies. BMC Med Res Methodol 2015;15:70.",
    "Nyaga et al. 2018": "Nyaga VN, Aerts M, Arbyn M. ANOVA model for network meta-analysis of "
    "diagnostic test accuracy data. Stat Methods Med Res 2018;27:1766.",
    "Pepe and Thompson 2000": "Pepe MS, Thompson ML. Combining diagnostic test results to increase "
    "accuracy. Biostatistics 2000;1:123.",
    "Plackett 1965": "Plackett RL. A class of bivariate distributions. J Am Stat Assoc "
    "1965;60:516.",
    "Rubin 1981": "Rubin DB. The Bayesian bootstrap. Ann Stat 1981;9:130.",
    "Rutter and Gatsonis 2001": "Rutter CM, Gatsonis CA. A hierarchical regression approach to "
    "meta-analysis of diagnostic test accuracy evaluations. Stat Med 2001;20:2865.",
    "Stinnett and Mullahy 1998": "Stinnett AA, Mullahy J. Net health benefits: a new framework for "
    "the analysis of uncertainty in cost-effectiveness analysis. Med Decis Making 1998;18:S68.",
    "Strong et al. 2014": "Strong M, Oakley JE, Brennan A. Estimating multiparameter partial "
    "expected value of perfect information from a probabilistic sensitivity analysis sample: a "
    "nonparametric regression approach. Med Decis Making 2014;34:311.",
    "Strong et al. 2015": "Strong M, Oakley JE, Brennan A, Breeze P. Estimating the expected value "
    "of sample information using the probabilistic sensitivity analysis sample: a fast, "
    "nonparametric regression-based method. Med Decis Making 2015;35:570.",
    "Sullivan et al. 2014": "Sullivan SD, Mauskopf JA, Augustovski F, et al. Budget impact "
    "analysis: principles of good practice. Report of the ISPOR 2012 Budget Impact Analysis Good "
    "Practice II Task Force. Value Health 2014;17:5.",
    "Vehtari et al. 2021": "Vehtari A, Gelman A, Simpson D, Carpenter B, Bürkner PC. "
    "Rank-normalization, folding, and localization: an improved R-hat for assessing convergence of "
    "MCMC. Bayesian Anal 2021;16:667.",
    "Whiting et al. 2011": "Whiting PF, Rutjes AWS, Westwood ME, et al. QUADAS-2: a revised tool "
    "for the quality assessment of diagnostic accuracy studies. Ann Intern Med 2011;155:529.",
}


def cited_in(texts: list[str]) -> list[str]:
    whole = " ".join(texts)
    return [work for key, work in WORKS.items() if key in whole]
