"""What routing knows of English: words and sentences that belong to no domain."""

import re


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def sentences(text: str) -> tuple[str, ...]:
    return tuple(each.strip() for each in text.split("|"))


QUESTION_WORDS = word_set("what whats which who whos whom whose why whys when whens where wheres how hows whether if")
AUXILIARIES = word_set(
    "is are am was were be been being do does did has have had can could will would shall should may might must"
    " isnt arent wasnt werent dont doesnt didnt hasnt havent hadnt cant cannot couldnt wont wouldnt shouldnt"
)
NEGATIONS = word_set("not no never cannot without") | {each for each in AUXILIARIES if each.endswith("nt")}
BACK_REFERENCES = word_set("it its itll they them their theirs theyre theyve theyd em those these he she him his her")
SUBJECTS = word_set("i im ive id ill we weve wed he hes she shes they theyre theyve my our someone somebody theres")
DETERMINERS = word_set("the a an this that")
SUBORDINATORS = word_set("before after since because although though while as until")
PREPOSITIONS = word_set("of for by to in on at from with about against")
UNDOING = word_set("cancel undo reverse revert reopen refund remove delete void withdraw scrap drop stop retract")
OPPOSITES = {"on": "off", "off": "on", "in": "out", "out": "in"}
MEASURES = word_set("x of the that those these more extra unit units piece pieces pcs qty quantity each")
"""Words between a count and what it counts."""
SHORTHAND = {
    "wat": "what",
    "wats": "whats",
    "wot": "what",
    "abt": "about",
    "hav": "have",
    "r": "are",
    "w": "with",
    "y": "why",
}
"""Shorthand that no rule for slips would put right."""
REQUESTING = word_set(
    "need needs want wants like know wonder wondering ask asks asking asked check tell show give list find look"
    " looking after please pls plz curious see confirm"
)
JOINERS = word_set("and plus also then & + but so")
JOINING_PHRASES = (("as", "well", "as"), ("along", "with"), ("together", "with"), ("followed", "by"))
NAME_LINKS = word_set("of and & + for by de da la le du der von van n")
"""Small words that stand inside names."""
LEGAL_FORMS = word_set("co company corp inc ltd llc plc gmbh cie sa")

FUNCTION_WORDS = (
    QUESTION_WORDS
    | AUXILIARIES
    | BACK_REFERENCES
    | SUBJECTS
    | DETERMINERS
    | JOINERS
    | word_set(
        "myself ourselves yourself itself themselves"
        " x me mine us ours you your yours youre youve youd u ur ya thats heres lets there here one ones"
        " of for by to in on at from with without about as into onto off out up over than via per re vs versus"
        " against among amongst between within"
        " across through around before after since until till while because or nor not no yes"
        " any some all each every both either many much more most few several other another else same such"
        " anything something everything nothing anyone anybody everyone everybody nobody none"
        " please pls plz thanks thank thx ta cheers hi hello hey hiya yo ok okay oh ah um hmm btw fyi asap atm"
        " hm ooh ouch ugh argh yikes lol haha phew whoops gosh i.e e.g etc mo nvm"
        " just still yet already ever again too very really quite actually currently now today"
        " get gets got getting gotten go goes going gone went gimme gonna wanna lemme kindly"
    )
)
QUALIFIERS = (BACK_REFERENCES | NEGATIONS) | word_set(
    "if whether unless nor except but or than over under above below before after since until till while between"
    " within by per all each every both either any other another else same most more less fewer few only everything"
    " anything nothing everyone anyone none that this one ones there again too also instead actually still now today"
)
"""Words that change what is asked, wherever they stand."""
NEUTRAL_WORDS = (
    FUNCTION_WORDS - QUALIFIERS - word_set("who whos whom whose why whys when whens where wheres how hows")
) | (word_set("tell show give list check know see"))
"""Words that a question means the same without."""
QUANTIFIERS = word_set("all each every any both")
IN_A_PHRASE = (
    (AUXILIARIES | BACK_REFERENCES | DETERMINERS | PREPOSITIONS | QUANTIFIERS | NEGATIONS)
    | word_set(
        "which who whose thats whos we were weve our still currently now already yet ever behind back"
        " much actually really sitting longer got whom very whats"
    )
) - {"without", "against", "about"}
"""Words that may stand between those of a phrase. Whoever uses the phrase has to look for a negation."""
HEDGES = word_set("nearly hardly barely scarcely partly partially previously formerly mostly roughly approximately")
MODALS = word_set("can could cant cannot couldnt will would should")
ELLIPTIC = (IN_A_PHRASE - MODALS) | word_set("if so yes there theres then indeed case true one ones")
"""A condition with no other words leans on the question before it."""
IN_A_CONDITION = ELLIPTIC | word_set(
    "right moment point today dollars units i us some again also just dropped fallen fell risen climbed stands"
    " down as showing shown shows marked recorded listed something remains though"
)
"""Words that a condition means the same without, apart from its negation."""
CHANGING = word_set(
    "add amend apply archive arrange assign block book call change close create delete deactivate draft edit email"
    " expedite export forecast forward freeze generate issue mail mark merge message move notify phone print reassign"
    " refund remind remove rename reopen replace reschedule reserve rush schedule split suspend switch text transfer"
    " undo waive write repeat duplicate copy correct fix post chase ring discontinue upgrade"
)
"""Verbs that no read carries out."""
NOTING = word_set("note reason saying comment resolution because")
NARROWING = word_set("except excluding besides apart between before after since until neither")
BEFORE_AN_AMOUNT = word_set(
    "to of for at by match equal cover off half above below over under than as times twice double"
)
BESIDE_AN_AMOUNT = word_set("what whatever the a exact exactly same just amount we they everything all")
MORE_OF = word_set("more extra add another raise increase up bump plus higher lift boost above dearer")
LESS = word_set("fewer less lower reduce remove down off cut drop decrease minus discount knock below cheaper")
DIRECTIONS = MORE_OF | LESS
CORRECTING = DIRECTIONS | MEASURES | word_set("make change instead actually sorry wait rather say dollars line item")
COURTESIES = word_set("the a an please pls plz kindly thanks hi hello hey ok okay")
LEAD_INS = re.compile(r"^(?:(?:can|could|would|will) you |(?:id like|i would like|i want|i need) to |go ahead and )*")
"""Even a request for a change means the same without these two."""
BETWEEN_REQUESTS = word_set("and also plus vs versus")
GOING_ON = ("resume", "continue", "go on", "carry on", "is it done", "is it done yet", "is it ready", "any news")
MORE = word_set("more rest next page remaining others other")
AROUND_MORE = word_set("show me the please see give list of them ones and now all can i you what are whats too")
TAKING_BACK = ("never mind", "nevermind", "forget it", "forget that", "withdraw", "withdraw it", "withdraw that")
"""They mean one thing, whatever is open."""

COMMON_WORDS = (REQUESTING | CHANGING) | word_set(
    """
    able above according actual add afternoon ago ahead alert allow almost alone along alright although always
    amount answer anymore anyway apart apparently appear apply appreciate approximately aside assume available
    away awful awhile back bad basically become begin behind believe below beside best better beyond big bit
    bother bottom break brief briefly bring brought bunch busy call came care case cause certain chance change
    chase chat clear close colleague come complete completely concern consider contain correct count couple course
    cover current date day deal dear decide definitely describe detail different dig direct display done double
    doubt down drop due during earlier early easy email end enough enquire enquiry entire especially even evening
    exact exactly except expect explain extra fact fair fairly far fast favour favor feel felt fetch figure final
    finally fine finish first folk follow forget forgot found full fully further gave general give given glad good
    grab grateful great guess guy half hand handy happen happy hard head hear heard help high hope hour however
    huge hurry idea immediately important include info information inquire instead interested issue keen keep kept
    kind knew known large last late lately later latest lead learn least leave left less let level likely little
    live load long longer lookup lost lot low made main make manage mate matter maybe mean meant meanwhile meet
    meeting mention message mind minute miss moment month morning move name near nearly necessary never new next
    nice night normal normally note notice number obviously often old once only open otherwise overall overview
    own part particular past people perhaps person phone pick place plan plenty point position possible possibly
    precise precisely prepare present presently pretty previous probably problem properly provide pull purpose put
    quarter query question quick quickly rang rather reach read ready real reason recall recent recently record
    refer regard regarding remain remember remind reply report request rest result return review right ring rough
    roughly round run rundown said saw say search sec second seem seen send sent separate separately set short
    side similar simple simply single sit situation small soon sooner sorry sort speak specific specifically spoke
    stand start state stay stop story straight stuff suggest summary suppose sure take taken talk team term
    thing think third though thought time tiny together told tomorrow tonight took top total touch toward towards
    trouble true try turn twice type under understand unless update upon urgent urgently use useful usual usually
    verify view visit wait walk way week weekend well whatever whenever whilst whole wish word work worried worry
    dollar euro fewer pound
    wise anyhow anywhere honestly literally somehow somewhere sometime tho whereabouts yay
    amend effective enter immediately submit thru wow
    correction oops remove switch wait yeah yep nope
    worse worst write wrong wrote year yesterday
    two three four five six seven eight nine ten dozen hundred thousand
    monday tuesday wednesday thursday friday saturday sunday
    """
)

SMALL_TALK = sentences(
    """
    hello | hi there | hey, how are you? | good morning | good afternoon everyone | good evening | how is it going |
    what's up | thanks | thank you very much | great, that helps | perfect, that is all for now |
    you have been a great help | ok | got it | yes | no | no worries | forget it | sorry, wrong window | ignore that |
    goodbye | see you tomorrow | have a nice weekend | help | what can you do? | what can I ask you | who are you? |
    are you a real person | are you there | test | quick question | one more thing | sorry to bother you |
    when you get a minute | could you have a look | can you check for me | can you find out |
    can you help me with something | let me know | I am on the phone with them now | they keep asking |
    I have a meeting this afternoon | it is urgent | please go ahead | could you enter that | please put that through |
    please do so | good news
    """
)
"""Greetings, and the remarks that surround a request."""

ELSEWHERE = sentences(
    """
    will it rain tomorrow | what's the weather forecast | tell me a funny story | tell me a joke | what time is it |
    what day is it today | what is the capital of Peru | how far away is the moon | who wrote that novel |
    who is the president | what was the football score | what is 12 times 8 | convert 5 miles to kilometres |
    translate this into German | write a poem about the sea | draft an email to my boss | summarise this article |
    remind me to call the dentist | schedule a meeting for Tuesday | book me a flight and a hotel | play some music |
    recommend a good film | where should we go for lunch | how do I cook rice | my laptop will not turn on |
    I forgot my password | the wifi is down | how do I make a chart in a spreadsheet | how do I ask for time off |
    when is the next public holiday | where can I park | what is the meaning of life
    """
)
"""Requests that are nobody's job here, unless a skill's own examples say otherwise."""
