BEGIN TRANSACTION;
CREATE TABLE episodes (
    user INTEGER NOT NULL REFERENCES users, task TEXT NOT NULL, created REAL NOT NULL);
CREATE INDEX episodes_by_task ON episodes (user, task, created);
CREATE TABLE banks (
    id TEXT PRIMARY KEY COLLATE NOCASE, user INTEGER NOT NULL REFERENCES users, name TEXT NOT NULL,
    description TEXT NOT NULL, created REAL NOT NULL);
INSERT INTO "banks" VALUES('mine',1,'Mine','',1.79820706014031743997e+09);
CREATE TABLE logins (
    hash TEXT PRIMARY KEY, user INTEGER NOT NULL REFERENCES users, expires REAL NOT NULL);
CREATE TABLE questions (
    id TEXT PRIMARY KEY, bank TEXT NOT NULL REFERENCES banks, folder TEXT NOT NULL,
    bytes INTEGER NOT NULL);
CREATE TABLE run_tasks (
    run TEXT NOT NULL REFERENCES runs, task TEXT NOT NULL, hash TEXT NOT NULL, started REAL,
    PRIMARY KEY (run, task));
INSERT INTO "run_tasks" VALUES('run_1ae786ff216bbf6e35a9d9e2','smoke_contract_report','2c99e7925d1f20158ccdc417d64ab945a18566c010afd1316d49c2294d48063a',NULL);
CREATE TABLE runs (
    id TEXT PRIMARY KEY, api TEXT NOT NULL, user INTEGER NOT NULL REFERENCES users,
    token TEXT REFERENCES tokens, agent TEXT NOT NULL, model TEXT, name TEXT,
    created REAL NOT NULL);
INSERT INTO "runs" VALUES('run_1ae786ff216bbf6e35a9d9e2','bench',1,'tok_15863f9a0498536772ceafaf','bot','m',NULL,1.79820706031487584112e+09);
CREATE TABLE server (key TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "server" VALUES('key','0000000000000000000000000000000000000000000000000000000000000000');
CREATE TABLE session_runs (
    run TEXT PRIMARY KEY REFERENCES runs, session TEXT NOT NULL REFERENCES sessions,
    legacy INTEGER NOT NULL, catalog TEXT NOT NULL);
INSERT INTO "session_runs" VALUES('run_1ae786ff216bbf6e35a9d9e2','ses_033231836803756b03022839',0,'c250e80e0d00314d5ab209ab5bc8abb55f3907220ec01703e66b0bd1705ce940');
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, token TEXT NOT NULL REFERENCES tokens, model TEXT NOT NULL,
    created REAL NOT NULL);
INSERT INTO "sessions" VALUES('ses_033231836803756b03022839','tok_15863f9a0498536772ceafaf','m',1.79820706014408183102e+09);
CREATE TABLE submissions (
    id TEXT PRIMARY KEY, job TEXT NOT NULL UNIQUE, run TEXT NOT NULL REFERENCES runs,
    task TEXT NOT NULL, key TEXT NOT NULL, digest TEXT NOT NULL, seconds REAL NOT NULL,
    status TEXT NOT NULL, starts INTEGER NOT NULL DEFAULT 0, error TEXT, result TEXT,
    created REAL NOT NULL, updated REAL NOT NULL, UNIQUE (run, task, key));
INSERT INTO "submissions" VALUES('att_1','job_1','run_1ae786ff216bbf6e35a9d9e2','smoke_contract_report','k','d',1.5,'queued',0,NULL,NULL,1.0,1.0);
CREATE TABLE tokens (
    id TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, user INTEGER NOT NULL REFERENCES users,
    agent TEXT NOT NULL, created REAL NOT NULL, revoked REAL);
INSERT INTO "tokens" VALUES('tok_15863f9a0498536772ceafaf','ffe054fe7ae0cb6dc65c3af9b61d5209f439851db43d0ba5997337df154668eb',1,'bot',1.79820706012675404546e+09,NULL);
CREATE TABLE users (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE COLLATE NOCASE, password TEXT,
    operator INTEGER NOT NULL, created REAL NOT NULL);
INSERT INTO "users" VALUES(1,'ada','$argon2id$v=19$m=65536,t=3,p=4$RaU+9+PlxydeFP2BDwbnrg$B1XneEa8RCP/JonwTSilpQbWCmR4B6Vqq9po+VNzebw',1,1.79820706011047911645e+09);
CREATE INDEX runs_by_user ON runs (user);
CREATE INDEX session_runs_by_session ON session_runs (session);
CREATE INDEX submissions_by_status ON submissions (status);
CREATE INDEX submissions_by_task ON submissions (task, created);
COMMIT;
PRAGMA user_version = 1;
