"""Secrets that never existed, made at run time so that no scanner finds one in the repository."""

import json
import random
import string

ALNUM, HEX, UPPER = string.ascii_letters + string.digits, "0123456789abcdef", string.ascii_uppercase + "234567"

TOKENS = [
    *[(prefix, 48, ALNUM) for prefix in ("sk-", "sk-proj-", "sk-ant-api03-", "gsk_", "xai-", "pplx-", "ntn_")],
    *[(prefix, 36, ALNUM) for prefix in ("ghp_", "gho_", "ghs_", "npm_", "hf_", "sk_live_", "whsec_", "xoxb-12-")],
    *[(prefix, 80, ALNUM) for prefix in ("github_pat_", "pypi-AgE", "ya29.", "hvs.", "ATATT3", "lin_api_")],
    *[("glpat-", 20, ALNUM), ("AIza", 35, ALNUM), ("AKIA", 16, UPPER), ("123456789:AA", 33, ALNUM)],
    *[("dop_v1_", 64, HEX), ("shpat_", 32, HEX), ("dapi", 32, HEX), ("AGE-SECRET-KEY-1", 58, UPPER)],
]
SETTINGS = [
    "export API_KEY=§",
    "DB_PASSWORD='§'\r\nDEBUG=1",
    "OPENAI_KEY=§",
    "aws_secret_access_key = §",
    "PGPASSWORD=§ psql -h db",
    '{"client_secret": "§", "port": 1}',
    json.dumps(json.dumps({"apiKey": "§"}, ensure_ascii=False), ensure_ascii=False),
    "db:\n  password: §\n  port: 5432",
    "token: >-\n  §\n",
    "- name: DB_PASSWORD\n  value: §",
    'auth_token = "§"',
    'api_key: str = "§"',
    'os.environ["SERVICE_TOKEN"] = "§"',
    "connect(user='app', password='§')",
    "<password>§</password>",
    "Server=db;Password=§;Encrypt=true",
    "//registry.example.com/:_authToken=§",
    "https://example.com/v1?access_token=§&page=2",
    "https://example.com/blob?sv=1&sig=§",
    "postgres://app:§@db.example.com:5432/app",
    "redis://:§@cache:6379",
    "https://§@git.example.com/a/b",
    "https://hooks.slack.com/services/T0/B0/§",
    "deploy --password § --verbose",
    "deploy --api-key=§",
    '["deploy", "--token", "§"]',
    "mysql -u root -p§ shop",
    "sshpass -p § ssh box",
    "docker login -u me -p §",
    "redis-cli -h cache -a §",
    "curl -s -u admin:§ https://example.com",
    "curl -H 'Authorization: Bearer §'",
    '{"Authorization": "Basic §=="}',
    "Authorization: §",
    "X-Api-Key: §",
    "Cookie: theme=dark; sid=§",
    "Set-Cookie: sid=§; HttpOnly",
    "CREATE USER app IDENTIFIED BY '§';",
    "ALTER ROLE app WITH PASSWORD '§';",
    "machine example.com login me password §",
    "The password is §.",
    "my API key for staging is `§`, use that",
    "**Password:** §",
]


def secrets() -> list[tuple[str, str]]:
    """Pairs of a text and the part of it that must vanish."""
    chance = random.Random(3)

    def made(length, alphabet=ALNUM):
        return "".join(chance.choices(alphabet, k=length - 1)) + "7"

    pairs = []
    for prefix, length, alphabet in TOKENS:
        secret = made(length, alphabet)
        pairs.append((f"Try {prefix}{secret} instead.", secret))
    for setting in SETTINGS:
        secret = made(24)
        pairs.append((setting.replace("§", secret), secret))
    signature = made(43)
    pairs.append((f"It sent eyJ{made(33)}.eyJ{made(60)}.{signature} back.", signature))
    begin, end = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
    for layout in (f"{begin}\n§\n{end}", rf"{begin}\n§\n{end}\n", f"{begin}\r\n§", rf"{begin}\n§", f"§\n{end}"):
        secret = made(64)
        separator = r"\n" if r"\n" in layout else "\n"
        pairs.append((layout.replace("§", separator.join([made(64), secret, made(12)])), secret))
    return pairs
