--
-- PostgreSQL database dump
--

\restrict VZ4O1eOB4dlRd6GQmJbttYfSLyqhnHbQlYoQEMBm5PlF6okpFduETQsszkHUR6G

-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: thoughtline_links; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.thoughtline_links (
    session bigint NOT NULL,
    conversation bytea NOT NULL,
    tool text,
    handle text NOT NULL,
    turn bigint NOT NULL
);


--
-- Name: thoughtline_schema; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.thoughtline_schema (
    version integer NOT NULL
);


--
-- Name: thoughtline_sessions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.thoughtline_sessions (
    "position" bigint NOT NULL,
    id text NOT NULL,
    created double precision NOT NULL,
    tool text,
    token text,
    header text NOT NULL
);


--
-- Name: thoughtline_sessions_position_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.thoughtline_sessions ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.thoughtline_sessions_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: thoughtline_thoughts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.thoughtline_thoughts (
    session bigint NOT NULL,
    number integer NOT NULL,
    written_at double precision NOT NULL,
    finished boolean NOT NULL,
    content bytea,
    call bytea,
    data text NOT NULL
);


--
-- Data for Name: thoughtline_links; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.thoughtline_links VALUES (1, '\x460ded5ce6cb50988a219f94c22a9f24', NULL, '3a01945c', 1);
INSERT INTO public.thoughtline_links VALUES (2, '\xed2d62ec08540d3b21b0888e145314bf', 'thinkdeep', '101d789b', 1);
INSERT INTO public.thoughtline_links VALUES (5, '\x2e345ef77d7b14c3cc5b1389170fddd8', 'sequentialthinking', '5383a494', 1);
INSERT INTO public.thoughtline_links VALUES (6, '\x2e345ef77d7b14c3cc5b1389170fddd8', 'deep_reasoning', 'ca8af52e', 2);
INSERT INTO public.thoughtline_links VALUES (7, '\x2e345ef77d7b14c3cc5b1389170fddd8', 'reason', 'bd8dc5b8', 3);
INSERT INTO public.thoughtline_links VALUES (8, '\x2e345ef77d7b14c3cc5b1389170fddd8', 'thinkdeep', '23e9501b', 5);
INSERT INTO public.thoughtline_links VALUES (9, '\xd4a582d246ecf83c46d1be2be9ffe4cc', 'reason', '54ee608d', 1);


--
-- Data for Name: thoughtline_schema; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.thoughtline_schema VALUES (1);


--
-- Data for Name: thoughtline_sessions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.thoughtline_sessions OVERRIDING SYSTEM VALUE VALUES (1, 'sample0000002', 1700000001.25, NULL, NULL, '{"id":"sample0000002","created":1700000001.25,"limits":{"thoughts":50,"branches":10,"revisions":10},"brief":{"task":"nul \u0000 here"},"conversation":"nul \u0000 herehalf a pair \ud83d"}');
INSERT INTO public.thoughtline_sessions OVERRIDING SYSTEM VALUE VALUES (2, 's0000001', 1700000000, 'thinkdeep', NULL, '{"id":"s0000001","created":1700000000.0,"limits":{"thoughts":500,"branches":250,"revisions":10},"conversation":"old","tool":"thinkdeep","abilities":["revise","propose","estimate"]}');
INSERT INTO public.thoughtline_sessions OVERRIDING SYSTEM VALUE VALUES (3, 'sample0000001', 1700000000, NULL, NULL, '{"id":"sample0000001","created":1700000000.0,"limits":{"thoughts":40,"branches":4,"revisions":3},"brief":{"task":"Speed up sign-in","context":"It takes 4 s.","constraints":["No new service"],"success_criteria":["Under 1 s"],"failure_context":"A cache did not help.","depth":"deep"},"metadata":{"team":"web"}}');
INSERT INTO public.thoughtline_sessions OVERRIDING SYSTEM VALUE VALUES (4, 'sample0000003', 1700000001.25, NULL, NULL, '{"id":"sample0000003","created":1700000001.25,"limits":{"thoughts":40,"branches":4,"revisions":3},"brief":{"task":"Speed up sign-in","context":"It takes 4 s.","constraints":["No new service"],"success_criteria":["Under 1 s"],"failure_context":"The join was slow.","depth":"deep"},"parent":{"id":"sample0000001","hypotheses":{"hyp_002":"Groups load one by one."},"gaps":["Largest user"]},"metadata":{"team":"web"}}');
INSERT INTO public.thoughtline_sessions OVERRIDING SYSTEM VALUE VALUES (5, 'old1', 1700000000, 'sequentialthinking', NULL, '{"id":"old1","created":1700000000.0,"limits":{"thoughts":500,"branches":250,"revisions":10},"conversation":"calls","tool":"sequentialthinking","abilities":["revise","branch","cite","estimate"]}');
INSERT INTO public.thoughtline_sessions OVERRIDING SYSTEM VALUE VALUES (6, 'old2', 1700000003, 'deep_reasoning', NULL, '{"id":"old2","created":1700000003.0,"limits":{"thoughts":50,"branches":10,"revisions":10},"conversation":"calls","tool":"deep_reasoning","abilities":["revise","branch","consolidate","propose","verify","cite","estimate"]}');
INSERT INTO public.thoughtline_sessions OVERRIDING SYSTEM VALUE VALUES (7, 'old3', 1700000006, 'reason', NULL, '{"id":"old3","created":1700000006.0,"limits":{"thoughts":50,"branches":10,"revisions":10},"brief":{"task":"Move the database.","constraints":["No downtime"],"depth":"quick"},"conversation":"calls","tool":"reason","abilities":["revise","branch","consolidate","propose","verify","cite","plan"]}');
INSERT INTO public.thoughtline_sessions OVERRIDING SYSTEM VALUE VALUES (8, 'old4', 1700000009, 'thinkdeep', '11111111111111111111111111111111', '{"id":"old4","created":1700000009.0,"limits":{"thoughts":500,"branches":250,"revisions":10},"conversation":"calls","tool":"thinkdeep","abilities":["revise","propose","estimate"]}');
INSERT INTO public.thoughtline_sessions OVERRIDING SYSTEM VALUE VALUES (9, 'old5', 1700000012, 'reason', NULL, '{"id":"old5","created":1700000012.0,"limits":{"thoughts":50,"branches":10,"revisions":10},"brief":{"task":"Prepared before the upgrade."},"conversation":"prepared","tool":"reason","abilities":["revise","branch","consolidate","propose","verify","cite","plan"]}');


--
-- Data for Name: thoughtline_thoughts; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.thoughtline_thoughts VALUES (1, 1, 1700000001.25, false, NULL, NULL, '{"number":1,"text":"nul \u0000 here","kind":"branch","branch":"nul \u0000 here","time":1700000001.25,"notes":[{"type":"finding","text":"nul \u0000 here"}],"metadata":{"nul \u0000 here":["nul \u0000 here"]}}');
INSERT INTO public.thoughtline_thoughts VALUES (1, 2, 1700000001.25, false, NULL, NULL, '{"number":2,"text":"half a pair \ud83d","kind":"branch","branch":"half a pair \ud83d","origin":1,"total":2,"time":1700000001.25,"notes":[{"type":"finding","text":"half a pair \ud83d"}],"metadata":{"half a pair \ud83d":["half a pair \ud83d"]}}');
INSERT INTO public.thoughtline_thoughts VALUES (1, 3, 1700000001.25, false, NULL, NULL, '{"number":3,"text":"one\u2028two\u0085three\r\nfour\rfive\n","kind":"branch","branch":"one\u2028two\u0085three\r\nfour\rfive\n","origin":2,"total":3,"time":1700000001.25,"notes":[{"type":"finding","text":"one\u2028two\u0085three\r\nfour\rfive\n"}],"metadata":{"one\u2028two\u0085three\r\nfour\rfive\n":["one\u2028two\u0085three\r\nfour\rfive\n"]}}');
INSERT INTO public.thoughtline_thoughts VALUES (1, 4, 1700000001.25, false, NULL, NULL, '{"number":4,"text":"no","kind":"branch","branch":"no","origin":3,"total":4,"time":1700000001.25,"notes":[{"type":"finding","text":"no"}],"metadata":{"no":["no"]}}');
INSERT INTO public.thoughtline_thoughts VALUES (1, 5, 1700000001.25, false, NULL, NULL, '{"number":5,"text":"1e3","kind":"branch","branch":"1e3","origin":4,"total":5,"time":1700000001.25,"notes":[{"type":"finding","text":"1e3"}],"metadata":{"1e3":["1e3"]}}');
INSERT INTO public.thoughtline_thoughts VALUES (1, 6, 1700000001.25, false, NULL, NULL, '{"number":6,"text":"null","kind":"branch","branch":"null","origin":5,"total":6,"time":1700000001.25,"notes":[{"type":"finding","text":"null"}],"metadata":{"null":["null"]}}');
INSERT INTO public.thoughtline_thoughts VALUES (1, 7, 1700000001.25, false, NULL, NULL, '{"number":7,"text":"2027-01-04","kind":"branch","branch":"2027-01-04","origin":6,"total":7,"time":1700000001.25,"notes":[{"type":"finding","text":"2027-01-04"}],"metadata":{"2027-01-04":["2027-01-04"]}}');
INSERT INTO public.thoughtline_thoughts VALUES (1, 8, 1700000001.25, false, NULL, NULL, '{"number":8,"text":"  ''quoted'' \"twice\" \\ %s ? \t","kind":"branch","branch":"  ''quoted'' \"twice\" \\ %s ? \t","origin":7,"total":8,"time":1700000001.25,"notes":[{"type":"finding","text":"  ''quoted'' \"twice\" \\ %s ? \t"}],"metadata":{"  ''quoted'' \"twice\" \\ %s ? \t":["  ''quoted'' \"twice\" \\ %s ? \t"]}}');
INSERT INTO public.thoughtline_thoughts VALUES (1, 9, 1700000001.25, false, NULL, NULL, '{"number":9,"text":"﻿缓存 🙂","kind":"branch","branch":"﻿缓存 🙂","origin":8,"total":9,"time":1700000001.25,"notes":[{"type":"finding","text":"﻿缓存 🙂"}],"metadata":{"﻿缓存 🙂":["﻿缓存 🙂"]}}');
INSERT INTO public.thoughtline_thoughts VALUES (2, 1, 1700000000, false, NULL, NULL, '{"number":1,"text":"Read the log é.","total":2,"label":1,"time":1700000000.0,"notes":[{"type":"finding","text":"Two restarts."},{"type":"issue","text":"No limit.","severity":"low"}]}');
INSERT INTO public.thoughtline_thoughts VALUES (3, 1, 1700000000, false, NULL, NULL, '{"number":1,"text":"Most of the time is in one handler.","confidence":0.0,"mode":"inductive","total":12,"label":7,"time":1700000000.0,"notes":[{"type":"background","text":"Since the last release."},{"type":"focus","text":"latency"},{"type":"finding","text":"3.6 s there."},{"type":"file","path":"auth.py","relevant":true},{"type":"symbol","text":"sign_in"},{"type":"image","source":"flame.png"},{"type":"issue","text":"No time-out.","severity":"high"},{"type":"needs_more"},{"type":"repair","text":"A key was left out."}],"metadata":{"ticket":41,"tags":["a",{"b":null}],"ratio":0.5,"urgent":false}}');
INSERT INTO public.thoughtline_thoughts VALUES (3, 2, 1700000001.25, false, NULL, NULL, '{"number":2,"text":"Hashing is too slow.","kind":"hypothesis","hypothesis":"hyp_001","confidence":0.6,"total":12,"time":1700000001.25,"notes":[{"type":"proposal"}]}');
INSERT INTO public.thoughtline_thoughts VALUES (3, 3, 1700000001.25, false, NULL, NULL, '{"number":3,"text":"Or the group look-up is.","kind":"branch","branch":"lookup","origin":1,"total":12,"time":1700000001.25}');
INSERT INTO public.thoughtline_thoughts VALUES (3, 4, 1700000001.25, false, NULL, NULL, '{"number":4,"text":"Or the network is.","kind":"branch","branch":"network","origin":1,"total":12,"time":1700000001.25}');
INSERT INTO public.thoughtline_thoughts VALUES (3, 5, 1700000001.25, false, NULL, NULL, '{"number":5,"text":"Hashing takes 80 ms.","kind":"evidence","hypothesis":"hyp_001","total":12,"time":1700000001.25,"notes":[{"type":"evidence","source":"profile","hypothesis":"hyp_001","supports":false,"reliability":0.9}]}');
INSERT INTO public.thoughtline_thoughts VALUES (3, 6, 1700000001.25, false, NULL, NULL, '{"number":6,"text":"That is too little.","kind":"verification","cites":[5],"hypothesis":"hyp_001","total":12,"time":1700000001.25,"notes":[{"type":"verdict","hypothesis":"hyp_001","outcome":"refutes"}]}');
INSERT INTO public.thoughtline_thoughts VALUES (3, 7, 1700000001.25, false, NULL, NULL, '{"number":7,"text":"Try the look-up.","kind":"hypothesis","branch":"lookup","hypothesis":"hyp_002","total":12,"time":1700000001.25,"notes":[{"type":"proposal","statement":"Groups load one by one.","replaces":"hyp_001"}]}');
INSERT INTO public.thoughtline_thoughts VALUES (3, 8, 1700000001.25, false, NULL, NULL, '{"number":8,"text":"Most of the time is in one query loop.","kind":"revision","revises":1,"confidence":1.0,"total":12,"time":1700000001.25}');
INSERT INTO public.thoughtline_thoughts VALUES (3, 9, 1700000001.25, false, NULL, NULL, '{"number":9,"text":"How many groups are there?","kind":"question","total":12,"time":1700000001.25,"notes":[{"type":"gap","text":"Largest user"}]}');
INSERT INTO public.thoughtline_thoughts VALUES (3, 10, 1700000001.25, false, NULL, NULL, '{"number":10,"text":"It is the look-up.","kind":"consolidation","total":12,"time":1700000001.25,"notes":[{"type":"closure","branch":"lookup","kept":true},{"type":"closure","branch":"network","kept":false,"reason":"Pings are fast."}]}');
INSERT INTO public.thoughtline_thoughts VALUES (3, 11, 1700000001.25, true, NULL, NULL, '{"number":11,"text":"Load the groups in one query.","kind":"conclusion","cites":[7,8],"total":12,"final":true,"time":1700000001.25,"notes":[{"type":"decision","context":"A loop.","objective":"Fewer queries.","decision":"One join.","next_step":"Write it."},{"type":"check","aspect":"constraints","passed":true,"reason":"Same database.","item":"No new service"},{"type":"assumption","text":"Groups fit in memory."},{"type":"risk","text":"A wide join.","mitigation":"Select ids only."},{"type":"task","id":"join","text":"Write the join."},{"type":"task","id":"time","text":"Time it.","after":["join"]},{"type":"next_action","text":"Write the join."}]}');
INSERT INTO public.thoughtline_thoughts VALUES (3, 12, 1700000001.25, true, NULL, NULL, '{"number":12,"text":"Time it first.","kind":"review","cites":[11],"total":12,"time":1700000001.25,"notes":[{"type":"review","verdict":"needs_more","reviewer":"a model","omitted":["flame.png"]}]}');
INSERT INTO public.thoughtline_thoughts VALUES (5, 1, 1700000001, false, '\xe80f959767cc2325ea2297dc7fda923e', '\x27cea31e1b2f07d30d3e9ec89e6d0bfa', '{"number":1,"text":"The queue grows é.","total":3,"label":1,"time":1700000001.0}');
INSERT INTO public.thoughtline_thoughts VALUES (5, 2, 1700000002, false, '\x486cfc5490c9aee31c94cfde1f91bf07', '\x1a8db0c9daf3088428fcce90fb3cbd53', '{"number":2,"text":"Try more workers.","kind":"branch","branch":"workers","origin":1,"total":3,"label":2,"time":1700000002.0,"notes":[{"type":"needs_more"}]}');
INSERT INTO public.thoughtline_thoughts VALUES (6, 1, 1700000004, false, '\xf8e4b6e813588ee74755e77d1c7c8cc2', '\x1abd0d11c80375efad3f5e176fad442f', '{"number":1,"text":"It may be DNS.","kind":"hypothesis","hypothesis":"hyp_001","confidence":0.4,"total":3,"label":1,"time":1700000004.0,"notes":[{"type":"proposal","statement":"DNS"}]}');
INSERT INTO public.thoughtline_thoughts VALUES (6, 2, 1700000005, false, '\x47bae29862b979874429e6fef8b06ee8', '\x1cfc8d30977f7ca25ad49ac9294966ba', '{"number":2,"text":"It resolves.","kind":"verification","hypothesis":"hyp_001","mode":"critical","total":3,"label":2,"time":1700000005.0,"notes":[{"type":"verdict","hypothesis":"hyp_001","outcome":"refutes"}]}');
INSERT INTO public.thoughtline_thoughts VALUES (7, 1, 1700000007, false, '\x16b50ba05d20d0d58b933e5d00104c0d', '\x549a478dedb4d7582452f5cacf107eae', '{"number":1,"text":"Plan the move.","kind":"hypothesis","hypothesis":"hyp_001","total":5,"time":1700000007.0,"notes":[{"type":"proposal","statement":"A replica will do."}]}');
INSERT INTO public.thoughtline_thoughts VALUES (7, 2, 1700000008, false, '\xce15d207b677502d22b8077606301c44', '\xebf1c5bb4fe88ff0050df11b6a470de2', '{"number":2,"text":"A replica needs a restart.","cites":[1],"total":5,"time":1700000008.0,"notes":[{"type":"check","aspect":"constraints","passed":false,"reason":"It restarts."},{"type":"task","id":"a","text":"Copy."},{"type":"task","id":"b","text":"Switch.","after":["a"]},{"type":"risk","text":"Lag.","mitigation":"Watch it."}]}');
INSERT INTO public.thoughtline_thoughts VALUES (8, 2, 1700000011, false, '\x25dd802e9d6935009b4df96ca5a9a554', '\x774372849d7ce3ea484afc56e4d1159b', '{"number":2,"text":"Read the limits.","total":3,"label":2,"time":1700000011.0,"notes":[{"type":"finding","text":"None is set."},{"type":"file","path":"app.py","relevant":true},{"type":"issue","text":"No limit.","severity":"high"}]}');
INSERT INTO public.thoughtline_thoughts VALUES (8, 1, 1700000010, false, '\x64b96df8b29e17ba599e25325f221e67', '\x27b636dc60cf4253b6b8e5dbd44eb603', '{"number":1,"text":"Read the log.","kind":"hypothesis","hypothesis":"hyp_001","confidence":0.3,"total":3,"label":1,"time":1700000010.0,"notes":[{"type":"finding","text":"Two restarts."},{"type":"proposal","statement":"It runs out of memory."}]}');


--
-- Name: thoughtline_sessions_position_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.thoughtline_sessions_position_seq', 9, true);


--
-- Name: thoughtline_links thoughtline_links_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.thoughtline_links
    ADD CONSTRAINT thoughtline_links_pkey PRIMARY KEY (session, conversation);


--
-- Name: thoughtline_sessions thoughtline_sessions_id_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.thoughtline_sessions
    ADD CONSTRAINT thoughtline_sessions_id_key UNIQUE (id);


--
-- Name: thoughtline_sessions thoughtline_sessions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.thoughtline_sessions
    ADD CONSTRAINT thoughtline_sessions_pkey PRIMARY KEY ("position");


--
-- Name: thoughtline_thoughts thoughtline_thoughts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.thoughtline_thoughts
    ADD CONSTRAINT thoughtline_thoughts_pkey PRIMARY KEY (session, number);


--
-- Name: thoughtline_by_age; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX thoughtline_by_age ON public.thoughtline_sessions USING btree (created, "position");


--
-- Name: thoughtline_by_call; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX thoughtline_by_call ON public.thoughtline_thoughts USING btree (call) WHERE (call IS NOT NULL);


--
-- Name: thoughtline_by_token; Type: INDEX; Schema: public; Owner: -
--

CREATE UNIQUE INDEX thoughtline_by_token ON public.thoughtline_sessions USING btree (token) WHERE (token IS NOT NULL);


--
-- Name: thoughtline_by_tool; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX thoughtline_by_tool ON public.thoughtline_links USING btree (conversation, tool, turn);


--
-- Name: thoughtline_by_turn; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX thoughtline_by_turn ON public.thoughtline_links USING btree (conversation, turn);


--
-- Name: thoughtline_links thoughtline_links_session_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.thoughtline_links
    ADD CONSTRAINT thoughtline_links_session_fkey FOREIGN KEY (session) REFERENCES public.thoughtline_sessions("position") ON DELETE CASCADE;


--
-- Name: thoughtline_thoughts thoughtline_thoughts_session_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.thoughtline_thoughts
    ADD CONSTRAINT thoughtline_thoughts_session_fkey FOREIGN KEY (session) REFERENCES public.thoughtline_sessions("position") ON DELETE CASCADE;


--
-- PostgreSQL database dump complete
--

\unrestrict VZ4O1eOB4dlRd6GQmJbttYfSLyqhnHbQlYoQEMBm5PlF6okpFduETQsszkHUR6G

