"""Words that say nothing about what an item is about."""

# Function words only: a noun or verb that is common in one catalog is a topic in another, and the
# IDF already discounts it. The last line is what remains of contractions.
_ENGLISH = """
    an the this that these those some any each every either neither both all another such
    me my mine myself we us our ours ourselves you your yours yourself yourselves
    he him his himself she her hers herself it its itself they them their theirs themselves
    who whom whose which what whatever whoever whichever when whenever where wherever why how
    am is are was were be been being have has had having do does did doing
    can cannot could may might must shall should will would
    about above across after against along among amongst around as at before behind below beneath
    beside besides between beyond by despite down during except for from in inside into of off on
    onto out outside over per since through throughout to toward towards under until up upon via
    with within without
    and or but nor so yet if then else than because although though while whereas whether unless
    no not only also too very just even quite rather almost already again ever never always often
    still here there now once however therefore thus hence moreover otherwise instead etc
    more most much many few less least several other others own same
    ll re ve don doesn didn isn aren wasn weren hasn haven hadn couldn shouldn wouldn mustn
"""

BUILT_IN: dict[str, frozenset[str]] = {"english": frozenset(_ENGLISH.split()), "none": frozenset()}
