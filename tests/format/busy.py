"""A good forged stream with every kind of entry, the same bytes each time."""

from ..support.forge import Forge, pub
from .cases.members import OPTIONAL


def busy():
    f = Forge()
    first = f.intent(**{**OPTIONAL, "ext": {"text": 'é"\n\U0001f600', "n": [-12, None, True]}})
    f.outcome(first, approval=f.approval(), hlc={"wall": 10, "count": 2})
    f.rotate("r2")
    f.certify("s2", signer="r2")
    second = f.intent(signer="s2")
    f.reconcile(second)
    f.attested(pub("x"), "x")
    f.revoke("s1", 11, "r2")
    f.outcome(second, signer="s2", status="error")
    f.checkpoint(signer="s2")
    f.regroup(1, 3, 7, 8)
    f.head["signer"] = "s2"
    return f
