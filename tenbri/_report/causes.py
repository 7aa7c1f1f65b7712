"""What each code of a failed verification means, for a reader who has not met the format."""

_CAUSES = {
    "An entry is damaged, and cannot be read.": (
        "too_large parse duplicate_key not_integer integer_range not_canonical unknown_field "
        "invalid_field bad_batch"
    ),
    "An entry was changed after it was signed, or was forged.": "bad_signature",
    "Entries were removed, added, changed or put in another order.": "bad_seq bad_prev bad_hlc",
    "A file of entries is missing.": "missing_batch",
    "The stream ends too early: it was once longer.": "truncated",
    "The stream was rewritten: other entries were once seen here.": "fork",
    "This is not the stream that the pin names.": "untrusted_root",
    "An entry or a checkpoint belongs to another stream.": "wrong_stream",
    "An entry is signed by a key that had no right to sign it.": (
        "unknown_signer signer_not_allowed key_expired insecure_key"
    ),
    "An entry is signed by a key that was revoked.": "key_revoked",
    "An entry that brings in or retires a key is not valid.": "bad_genesis bad_key_event",
    "An entry contradicts an earlier one.": "duplicate_id bad_intent bad_approval",
    "The signed mark of where the stream ends is missing or wrong.": "bad_head",
    "A stored checkpoint is damaged or forged.": "bad_checkpoint",
    "Too few of the witnesses have cosigned this stream.": "not_witnessed",
    "Entries were pruned before they were old enough.": "pruned_early",
    "A witness's cosignature is damaged or forged.": "bad_cosignature",
}
_BY_CODE = {code: cause for cause, codes in _CAUSES.items() for code in codes.split()}


def cause_of(code: str) -> str:
    return _BY_CODE.get(code, "An entry breaks a rule of the format.")
