"""Every number that shapes a ranking, with its reason. docs/benchmarks.md shows what they measure."""

# Query terms, where a plain word counts 1.
IDENTIFIER_PART = 0.5  # `containsAny` should find "contains any", but prefer itself.
CORRECTED_TYPO = 0.7  # The word may be spelled right, and just not be in the vault.
CHARACTER = 0.3  # One ideograph is a vaguer clue than two.
FILLER = 0.2  # Pairs of characters that straddle a function word are seldom words.
CONVERSATION_WORD = 0.6  # "Check" and "look" steer a conversation more often than they name its subject.
WHOLE_PHRASE = 1.0  # A short prompt that stands word for word in a passage counts twice.
EARLIER_PROMPT = 0.5  # A follow-up borrows its subject, and must still outweigh it if it starts a new one.
REPEAT = 0.3  # For each doubling of a word's count: a long prompt repeats what it is about.

# Keyword strategy.
CANDIDATES = 150  # About three times what fits the default budget. More finds nothing new.
# An answer rarely repeats the words of its question, so a passage shares in its neighbours' scores.
# Keys are distances from the matching passage.
TURN_NEIGHBOURS = {1: 0.6, -1: 0.3, 2: 0.3, -2: 0.2}
NOTE_NEIGHBOURS = {1: 0.2, -1: 0.15}
WHOLE_NOTE = 0.8  # The words of a question are often spread over the note that answers it.
NAMED_NOTE = 0.3  # The prompt mentions the note's title or alias.
LAYERS = {"note": 1.0, "distilled": 0.95, "chronicle": 0.85, "raw": 0.6}  # The more curated, the more trusted.
SPEAKER = 1.7  # Asked about a person, prefer what they said themselves.
SAME_PROJECT = 1.3  # Enough to break a tie, not to bury a better answer in the user's notes.
READ = 0.2  # The most that a note gains from being read by agents: it settles close calls only.
# BM25 favours short passages, and the shortest say least. Past this many tokens, a score grows by this power.
SHORT_PASSAGE, LENGTH = 30, 0.1
MESSAGE_LENGTH = 0.2  # The same in a conversation, where a short message is most often a courtesy.

# Graph strategy.
SEEDS = 6  # Links in weaker matches lead off the subject.
SEED_SHARPNESS = 2.0  # A seed's say falls with this power of its score relative to the best.
BACKLINK = 0.5  # The author of the match chose its links, but not its backlinks.
SECOND_HOP = 0.3  # Most notes are two links from most others.
HUB_DAMPING = 0.25  # The power of a note's backlink count by which links to and from it are divided.
LINK_ALONE = 0.3  # What a link is worth when the note that it leads to shares no word with the prompt.
NEIGHBOUR_PASSAGES = 2  # A link vouches for a note, not for all that it says.

# Temporal strategy.
MTIME = 0.5  # Copying or syncing a vault changes modification times, so they are weak evidence.
TOLD_LATER = (3, 0.5)  # People tell of a day in the days after it: how many, and how much they count.

# Fusion.
RRF_K = 10  # The usual 60 flattens lists this short, so that any two weak votes beat a strong one.
# Each is scaled by the strategy's evidence. A date is the most deliberate clue that a prompt can give.
STRATEGIES = {"keyword": 1.0, "graph": 0.6, "temporal": 1.5, "semantic": 0.6}
NEGLIGIBLE = 0.01  # A strategy left with less weight than this would only fill the budget.
CURATED = 1.01  # A fact or summary goes just ahead of the turn that it came from, or that it overrules.
OVERRULED = 0.3  # A reversed decision is history: still there, but behind whatever else bears on the prompt.

# The gate.
LONG_PROMPT_WORDS = 16  # Past this many, two words meet by chance, so three must.
LONE_WORD_SHARE = 0.36  # One word is enough if it holds this much of the prompt's information.
# A vault of fewer passages lacks most everyday words, so a word that it lacks says less about the prompt.
SMALL_VAULT, UNKNOWN_IN_SMALL_VAULT = 300, 0.5
NAMED_SHARE = 0.2  # So is a title or alias that holds this much.
NAME_PASSAGES = 4  # So is a capitalised word that is in this many passages: a subject of the vault.
BEYOND_CHANCE = 1.3  # For an order, the words that meet in a note must be this much rarer than chance explains.
# Below this share of a strategy's best score, the rest is padding. The graph's leaves room for a second hop.
FLOORS = {"keyword": 0.15, "graph": 0.08, "temporal": 0.15, "semantic": 0.0}

# Semantic strategy. Similarities run from 0, for texts with nothing in common, to 1.
TITLE = 0.3  # The title's share in a passage's similarity.
NEAR_SHARE = 0.4  # Everything is a little near to everything: below this share of the best, it counts for nothing.
NEAR_NEIGHBOURS = 0.5  # An answer is nearer to its question in meaning than in words, so it needs less help.
# Words and links lose weight by this power of how far in meaning their leading matches fall behind the nearest.
LEADING_MATCHES, DOUBT = 5, 5
TRUSTED_SHARE = 0.35  # They lose none if one of those holds this much of the prompt's information.
# A passage is padding if its fused score and its similarity are below these shares of the best.
PADDING_SCORE, PADDING_SHARE = 0.3, 0.4
RELATED = 0.32  # A passage this near opens the gate alone.
RELATED_TO_ORDER = 0.45  # The same for an order, which any note on software is somewhat near to.
UNRELATED = 0.22  # With none this near, the vault is about something else,
DECISIVE_SHARE = 0.7  # unless one passage holds this much of the prompt's information, as a lone word then must.
