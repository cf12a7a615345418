"""The names that identity and its clients agree on."""

EXCHANGE_GRANT = "urn:ietf:params:oauth:grant-type:token-exchange"
DEVELOPMENT_GRANT = "urn:locum:grant-type:development"
APPROVAL_GRANT = "urn:locum:grant-type:approval"
PERSONAL_KEY_GRANT = "urn:locum:grant-type:personal-key"
PERSONAL_KEY_PREFIX = "locum_key_"
ACCESS_TOKEN_TYPE = "urn:ietf:params:oauth:token-type:access_token"
JWT_TOKEN_TYPE = "urn:ietf:params:oauth:token-type:jwt"
ACCESS_TOKEN_HEADER_TYPE = "at+jwt"
ASSERTION_TYPE = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
ASSERTION_SCHEME = "Client-Assertion"
"""Of the Authorization header, on those routes of identity that take no form."""

DEVELOPMENT_CLIENT = "locum-development"
BOOTSTRAP_CLIENT = "locum-bootstrap"
CLI_CLIENT = "locum-cli"
CONSOLE_CLIENT = "locum-console"
LOCAL_CLIENT = "locum-local-program"
"""Any program on the person's own computer, such as an editor. It can ask the assistant, and do nothing else."""
BUILT_IN_CLIENTS = (LOCAL_CLIENT, DEVELOPMENT_CLIENT, BOOTSTRAP_CLIENT, CLI_CLIENT, CONSOLE_CLIENT)
EMBED_SCOPE = "llm:embed"
AUDIT_SCOPE = "locum:audit"
USAGE_SCOPE = "locum:usage"
ADMIN_SCOPE = "locum:admin"
BUILT_IN_SCOPES = (ADMIN_SCOPE, AUDIT_SCOPE, USAGE_SCOPE)

APPROVALS_AUDIENCE = "approvals"
ADMIN_AUDIENCE = "identity"

WAKE_PATH = "/v1/wake"
WAITING_PATH = "/v1/waiting"
"""Where identity tells an agent that one of its approvals has been decided."""
