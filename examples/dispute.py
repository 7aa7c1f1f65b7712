"""A customer disputes a refund, and an auditor who does not trust the operator settles it.

It rewrites a stream and erases a subject, so it works only in a temporary folder of its own.
"""

import asyncio
import shutil
import tempfile
from pathlib import Path

from _billing import ACTIONS, command_line, model, refund_call
from claude_agent_sdk import PermissionResultAllow, query

import tenbri

CUSTOMER = "customer:4512"
REFUNDS = {
    "issue_refund": {
        **ACTIONS["issue_refund"],
        "subject": lambda arguments: CUSTOMER,
        "capture": ["input", "output"],
    }
}


async def alice(tool, tool_input, context):
    return PermissionResultAllow()


async def refund(stream, keys, real, amount):
    """Have the agent refund `amount`, and return the stream, which is closed."""
    with tenbri.init(stream, keys=keys, agent="agent:support", approver="person:alice") as log:
        tenbri.instrument_claude_agent_sdk(actions=REFUNDS)
        with model(real, refund_call("ch_123", amount)) as options:
            prompt = f"Refund {amount} EUR of the charge ch_123."
            async for _ in query(prompt=prompt, options=options(can_use_tool=alice)):
                pass
    return log


def expect(fact, sentence):
    if not fact:
        raise SystemExit(f"expected: {sentence}")
    print(f"  {sentence}")


async def main(folder, real):
    stream, keys, no_keys = folder / "audit", folder / "keys", folder / "auditor"
    tenbri.Tenbri.open(stream, keys=keys, create=True).close()
    before_the_refund = shutil.copytree(stream, folder / "rewritten")

    print("1. The agent refunds 30 EUR. The auditor is given the pin and a checkpoint.")
    await refund(stream, keys, real, 30)
    operator = tenbri.Tenbri.open(stream, keys=keys)
    pin, held = operator.fingerprint, operator.checkpoint()
    call = operator.calls(action="issue_refund")[0]

    print("2. The refund is disputed. Its receipt verifies with nothing but the pin.")
    receipt = operator.receipt(call.id, checkpoint=held)
    report = tenbri.verify_receipt(receipt, pin, checkpoint=held)
    expect(report.ok, "the receipt verifies")
    print(f"  proven: {report.proven[0]}")
    print(f"  not proven: {report.not_proven[0]}")

    print("3. With this customer's digest key, the auditor tests both sides' claims.")
    auditor = tenbri.Tenbri.open(stream, keys=no_keys, key=pin)
    digest_keys = [operator.export_digest_key(CUSTOMER)]
    for amount, is_true in ((30, True), (300, False)):
        claim = {"amount_eur": amount, "charge": "ch_123"}
        answer = auditor.confirm(call.id, input=claim, digest_keys=digest_keys)
        expect(answer.matches == is_true, f"{amount} EUR is {'not ' * (not is_true)}what was sent")
    print(f"  the operator can open the sealed input: {operator.reveal(call.id)[0].data.decode()}")

    print("4. The operator rewrites history with the real keys, to show 300 EUR.")
    await refund(before_the_refund, keys, real, 300)
    rewritten = tenbri.Tenbri.open(before_the_refund, keys=no_keys, key=pin)
    expect(rewritten.verify().ok, "against the pin alone, the rewritten stream verifies")
    fault = rewritten.verify(checkpoints=[held]).broken
    expect(fault is not None, "the held checkpoint catches it")
    print(f"  {fault.code} at entry {fault.seq}: {fault.message}")

    print("5. The customer asks to be erased.")
    operator.erase(CUSTOMER, reason="ticket:4512", by="person:alice")
    expect(all(body.data is None for body in operator.reveal(call.id)), "no body opens any more")
    expect(auditor.verify(checkpoints=[held]).ok, "the stream still verifies")
    expect(tenbri.verify_receipt(receipt, pin).ok, "so does the receipt")
    print(f"  the target is plain text, and survives: {operator.calls()[0].target}")
    operator.close()


if __name__ == "__main__":
    arguments = command_line(__doc__).parse_args()
    with tempfile.TemporaryDirectory(prefix="tenbri-dispute-") as temporary:
        asyncio.run(main(Path(temporary), arguments.real))
