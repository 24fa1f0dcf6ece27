"""The network model, as `synthesize` finds it."""

from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.family import Family
from dxecon.synthesis.models.network.choices import NetworkOptions
from dxecon.synthesis.models.network.fitting import fit_network
from dxecon.synthesis.models.network.handover import network_handover
from dxecon.synthesis.models.network.reading import read_network
from dxecon.synthesis.models.network.result import NetworkFit

FAMILIES = {
    "network": Family(
        options=NetworkOptions,
        methods=("bayes",),
        samplers=("auto", "nuts"),
        data=Studies,
        result=NetworkFit,
        read=read_network,
        fit=fit_network,
        handover=network_handover,
        choices=("form", "link", "paper_priors"),
    )
}
