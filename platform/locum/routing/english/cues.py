"""The small words by which English marks a value's part in a request. The rules that look for them know no language."""

from locum.routing.english.vocabulary import BACK_REFERENCES, DETERMINERS, JOINERS, MEASURES, QUANTIFIERS, word_set

BY, TO, FROM, OF, PLUS, THAN = "by", "to", "from", "of", "plus", "than"
"""Before a difference, a new value, a sender, what is counted, what is added, and what is compared with."""
EACH, MANY, ONE, NEW, NOT, OR, TODAY, THE = "each", "many", "one", "new", "not", "or", "today", "the"
AND, ALSO, AT, FOR, IS, SAME = "and", "also", "at", "for", "is", "same"
AFTER_A_VERB = word_set("the a an all every each our through")
BEFORE_AN_OLD_VALUE = word_set("from was not")
"""As in "from 5 to 7" and "7, not 5"."""
BEFORE_A_YEAR, BEFORE_A_TIME = word_set("in since during before after"), word_set("since during before until")
BEFORE_A_COUNT, BEFORE_ANOTHER_COUNT = word_set("x qty quantity ("), word_set("a another")
BEFORE_A_NEW_NAME = word_set("for to")
BEFORE_A_PARTY, BEFORE_AN_EMPLOYER = word_set("for from to"), word_set("from at")
BEFORE_A_PERSON, PEOPLE = word_set("got have had is its hes shes with from to by"), word_set("them her him")
SOMEONE = word_set("he she they hed shed theyd")
AFTER_A_BASE = word_set("plus minus less")
HOW_MANY, JUST_PROPOSED = word_set("qty quantity units"), word_set("that thats this these those")
AROUND_VALUES = DETERMINERS | JOINERS | MEASURES | word_set("one please pls too on")
COMPARING = word_set("than vs versus")
BEFORE_A_BOUND = word_set("than under over below above")
BEFORE_A_TALLY = word_set("other those these all")
BEFORE_A_FEW, CHOOSING = word_set("last first top latest"), word_set("which many")
BEFORE_A_CLASS, TURNING = word_set("what which other any model our"), word_set("what how about now the")
BEFORE_A_PLURAL = BEFORE_A_CLASS | word_set("the on of for some is list all sell and now")
IN_A_LIST = JOINERS | COMPARING | {"or"}
BETWEEN_NAMES, CALLING = word_set("and ,"), word_set("rang called phoned emailed")
BETWEEN_STEPS, ROUGHLY = word_set("and then"), word_set("about around only just roughly")
EXCLUDING = word_set("not non isnt arent except excluding")
SETTING_APART = frozenset({"besides", "except", "excluding", "instead of", "rather than"})
ENTIRELY = word_set("all every everything whole full complete")
SOLELY, MY, MAKE, OURS = word_set("only nothing just"), "my", "make", word_set("we our")
ADDING, REMOVING = word_set("add added adding plus also"), word_set("remove drop without off out delete scrap lose")
REPLACING = word_set("not instead rather replace swap switch change meant mean")
POINTING = BACK_REFERENCES | {"that"}
POINTING_AT_A_THING = word_set("it that this the enough")
POINTING_LOOSELY = word_set("that this more")
OPENING_A_PHRASE = (QUANTIFIERS | BACK_REFERENCES | {"the", "our", "that"}) - {"it"}
DESCRIBING, HAVING = word_set("that thats which still"), word_set("has have")
EXISTING = HAVING | word_set("there theres got")
STANDING_IN, WHOSE = word_set("one ones"), word_set("they their theirs them those these his her")
INDEFINITE, ROUNDING = word_set("a an"), word_set("next nearest")
THEIRS, HELP = word_set("they their"), word_set("what you help")
VAGUE = word_set("story deal details info much")
"""Of one thing, they ask no more than to be shown it."""
IDENTIFYING, DISTRIBUTING = word_set("number numbers code codes"), word_set("each both apiece")
OLDER, OTHERS = word_set("earlier old older previous original"), word_set("other others rest")
SPARING, FORGETTING = word_set("leave keep not except"), word_set("forget never nevermind")
SPEAKING = word_set("says said asks asked tells told agreed thinks confirmed")
REPEATING, ASKING_WHY = word_set("repeat again same duplicate copy"), word_set("why whys when where about")
IT, THAT, THEM, THEIR, THEIR_OWN = "it", "that", "them", "their", "theirs"
PROPOSALS, SUPPOSING = word_set("proposal change"), word_set("would once")
WITHIN, GIVEN, AT_HAND = word_set("on in"), word_set("with after before"), word_set("these those theirs each")
JUST_NOW, IN_PASSING = ("that", "this", "that one", "this one"), word_set("last no next another very never hang")
REACHING_BACK = word_set("make add change instead actually correction rather not")
"""With one of these, a correction is plainly one, even after the talk has turned to something else."""
BEFORE_AN_ASIDE, DEGREES, TITLES = word_set("for before since as"), word_set("too very quite"), word_set("mr mrs ms dr")
