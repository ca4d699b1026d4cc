"""Secrets that their own shape gives away: vendors' tokens, JWTs and private keys.

Patterns are strings, which `re` compiles on first use. To keep time linear, an unbounded repeat either ends its
pattern or cannot run over the place where the next attempt starts.
"""

import re

REDACTED = "[REDACTED]"

_TOKENS = (
    r"sk-[\w-]{20,}",  # OpenAI, Anthropic, DeepSeek, OpenRouter
    r"[sr]k_(?:live|test|prod)_\w{10,}|whsec_[\w+/=]{24,}",  # Stripe
    r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,}",
    r"gl(?:pat|ptt|rt|dt|ft|oas|cbt|imt|soat|agent)-[\w-]{20,}(?:\.[0-9a-z]{2}\b)?(?:\.[0-9a-z]{9}\b)?",  # GitLab
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b|ABSK[A-Za-z0-9+/=]{100,}",  # AWS
    r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}|1//0[\w-]{40,}",  # Google
    r"[\w~.]{3}\dQ~[\w~.-]{31,}",  # Microsoft Entra
    r"xox[abcdeoprs][-.][\w.%-]{10,}|xapp-\d-[\w-]{10,}",  # Slack
    r"(?<=hooks\.slack\.com/)(?:services|workflows|triggers)/[\w/]{20,}",
    r"(?<=/api/webhooks/)\d{15,22}/[\w-]{30,}|[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}",  # Discord
    r"(?:bot)?\d{8,12}:AA[\w-]{30,}",  # Telegram
    r"npm_[A-Za-z0-9]{30,}|pypi-Ag[\w-]{30,}|rubygems_[0-9a-f]{48}|dckr_[po]at_[\w-]{20,}",
    r"(?:hf|gsk|r8|api_org)_[A-Za-z0-9]{30,}",  # Hugging Face, Groq, Replicate
    r"(?:xai|pplx|tvly)-[A-Za-z0-9]{30,}|nvapi-[\w-]{40,}|pcsk_\w{40,}|lsv2_(?:pt|sk)_\w{30,}",
    r"SG\.[\w-]{16,32}\.[\w-]{16,}|xkeysib-[\w-]{40,}",  # SendGrid, Brevo
    r"key-[0-9a-f]{32}\b|[0-9a-f]{32}-us\d{1,2}\b|SK[0-9a-f]{32}\b",  # Mailgun, Mailchimp, Twilio
    r"shp(?:at|ca|pa|ss)_[A-Za-z0-9]{32,}|sq0(?:atp|csp)-[\w-]{22,}",  # Shopify, Square
    r"do[opr]_v1_[0-9a-f]{64}|dapi[0-9a-f]{32}(?:-\d)?|LTAI[A-Za-z0-9]{16,}",  # DigitalOcean, Databricks, Alibaba
    r"hv[sbr]\.[\w-]{24,}|[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{60,}",  # HashiCorp
    r"dp\.(?:pt|st|ct|sa)\.[\w.-]{40,}|ops_eyJ[\w+/=-]{40,}|AGE-SECRET-KEY-1[A-Z0-9]{50,}",  # Doppler, 1Password, age
    r"lin_api_\w{32,}|(?:ntn|secret)_[A-Za-z0-9]{40,}|ATATT3[\w=-]{40,}",  # Linear, Notion, Atlassian
    r"pat[A-Za-z0-9]{14}\.[0-9a-f]{64}|figd_[\w-]{30,}|PMAK-[\w-]{40,}",  # Airtable, Figma, Postman
    r"gl(?:sa|c)_[\w+/=]{32,}|sntry[su]_[\w+/=]{40,}|NRAK-[A-Z0-9]{27}",  # Grafana, Sentry, New Relic
    r"sbp_[0-9a-f]{40}|sb_secret_[\w-]{20,}|pscale_(?:tkn|pw|oauth)_[\w=.-]{30,}",  # Supabase, PlanetScale
    r"nfp_\w{30,}|fo1_[\w-]{40,}|HRKU-[\w-]{30,}|pul-[0-9a-f]{40}|tskey-[\w-]{20,}",  # Netlify, Fly, Heroku, ...
    r"(?<![_-])eyJ[\w-]{8,}+\.[\w-]*+\.[\w-]*+(?:\.[\w-]++){0,2}",  # JWT, signed or encrypted
)
# A token may also follow an escape, a percent code or a terminal colour.
_STARTS_WORD = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=\[\dm)|(?<=[\[;]\d\dm))"
_TOKEN = rf"(?a){_STARTS_WORD}(?:{'|'.join(_TOKENS)})"
_LONG_WORD = r"[!-~]{18,}"

_KEY_LABEL = r"[A-Z0-9 ]{0,30}(?:PRIVATE KEY(?: BLOCK)?|OpenVPN Static key V1) ?-{4,5}"
_KEY_START, _KEY_END = rf"-{{4,5}} ?BEGIN {_KEY_LABEL}", rf"-{{4,5}} ?END {_KEY_LABEL}"
_BASE64 = "[A-Za-z0-9+/=]"
# Between the lines of a key: escapes, quotes, comment marks and line numbers.
_GAP = r"""(?:[\s"',>#]|\\++[nr]?|\d{1,6}[\t→]|\+(?=\s)|-(?!-))*+"""
_KEY_HEADER = r"(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]{0,100}"
_WHOLE_KEY = rf"{_KEY_START}(?:[^-]++|-(?!---))*+{_KEY_END}"
_LAST_LINE = rf"""(?:(?:\r?\n[ \t]*+|\\++n){_BASE64}++(?=[\r\n\\"'…]|\.\.\.|\Z))?"""
_KEY_WITHOUT_END = rf"{_KEY_START}(?:{_GAP}(?:{_KEY_HEADER}|{_BASE64}{{16,}}+))*+{_LAST_LINE}"
_KEY_WITHOUT_START = rf"(?:{_BASE64}{{40,}}+{_GAP})++((?:{_BASE64}++{_GAP})?{_KEY_END})?"


def without_shaped_secrets(text: str) -> str:
    if "----" in text and ("PRIVATE KEY" in text or "Static key" in text):
        text = re.sub(_WHOLE_KEY, _redacted_key, text)
        text = re.sub(_KEY_WITHOUT_END, _redacted_key, text)
        text = re.sub(_KEY_WITHOUT_START, lambda match: REDACTED if match[1] else match[0], text)
    return re.sub(_LONG_WORD, lambda word: re.sub(_TOKEN, _redacted_token, word[0]), text)


def _redacted_key(match: re.Match[str]) -> str:
    """People also name the marker lines in prose, with no key between them."""
    return REDACTED if re.search(rf"{_BASE64}{{16}}", match[0]) else match[0]


def _redacted_token(match: re.Match[str]) -> str:
    """A name such as `sk-learn-compatible-estimators` only starts like a token."""
    is_name = re.fullmatch(r"(?:(?:[a-z]{1,15}|v?\d{1,4})[_.-]){2,}+(?:[a-z]{1,15}|v?\d{1,4})", match[0])
    return match[0] if is_name and not match[0].startswith("xox") else REDACTED
