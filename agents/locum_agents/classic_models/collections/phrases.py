"""How people speak of what the reads of collections yield. The matcher builds plans of several steps from these."""

CREDIT_STANDING = {
    "verdict == 'yes'": [
        "{customer} credit|standing fine|ok|okay|good|clear|allows standing? account?",
        "{customer} within|under|inside|below limit credit? account?",
        "{customer} under|within",
        "{customer} room|headroom credit? limit? left? spare?",
        "{customer} credit left|available|enough|sufficient|spare",
        "{customer} credit checks out",
    ],
    "verdict == 'no'": ["{customer} over|above|exceeded|exceeding|past limit credit?", "{customer} over"],
    "balance": [
        "{customer} balance|owe|owed|debt full? whole? entire? outstanding? current?",
        "{customer} in full",
        "{customer} all that",
        "{customer} whole lot|thing|amount",
    ],
    "balance > 0": [
        "{customer} owe anything|something|money us?",
        "{customer} outstanding|unpaid|has|have balance|debt outstanding?",
    ],
    "balance <= 0": [
        "{customer} owe|outstanding nothing us?",
        "{customer} paid up fully?",
        "{customer} balance zero|nil|clear",
    ],
    "credit_limit": ["{customer} limit credit? current?"],
    "balance - credit_limit": [
        "{customer} amount|much|far|what|whatever over limit? credit? by?",
        "{customer} over by limit? credit?",
        "{customer} by how much",
        "{customer} pay|enough get|be|bring back? down? under|within|below? limit credit?",
        "{customer} excess|overage|overrun",
    ],
    "credit_limit - balance": [
        "{customer} credit|room|headroom left|available|remaining|enough|sufficient|covers",
        "{customer} take|put|push over limit credit?",
        "{customer} afford can|cant?",
        "{customer} fits|keeps|stays within|under|inside limit credit?",
    ],
}
_WHO = "customer|one|who|whoever|account"
WHO_IS_OVER_LIMIT = {
    "[each.customer for each in customers]": [
        "customers|accounts|clients|everyone|anyone|everybody|whoever|who over|above|exceeding|exceeded limit credit?",
        "customers|accounts|clients|everyone over it",
        "customers|accounts|clients excess limit credit?",
    ],
    "max(customers, key=lambda each: each.balance).customer": [
        f"{_WHO} owes most over limit credit? out? ones|customers|accounts?",
        "one owes most",
        "one largest|biggest|highest balance|debt",
    ],
    "sum([each.balance for each in customers])": [
        "total|combined|altogether owed|owe|balance|debt customers|accounts|everyone over limit credit?"
    ],
    "sum([each.balance - each.credit_limit for each in customers])": [
        "total|combined|altogether amount|much|overage|excess by? customers|accounts|everyone over limit credit?"
    ],
    "max(customers, key=lambda each: each.balance - each.credit_limit).customer": [
        f"{_WHO} furthest|most|worst over limit? credit?",
        f"{_WHO} exceeds|over limit credit? greatest|largest|biggest amount|margin?",
        "worst|furthest one|offender",
    ],
}
