CREATE TABLE "public"."tidemark_marks" (
  "table_name" text,
  "pipeline" text,
  "task" text,
  "format" bigint,
  "identity" text,
  "session" bigint,
  "generation" bigint,
  "epoch" bigint,
  "input_offset" bigint,
  "closed_through" bigint,
  "serving_table" text,
  PRIMARY KEY ("table_name", "pipeline", "task")
);
CREATE TABLE "public"."revenue" (
  "pipeline" text,
  "window_start" timestamp with time zone,
  "dimensions" jsonb,
  "revenue" numeric,
  "revision" bigint,
  "result_state" text,
  "partial" boolean,
  "recount" boolean,
  PRIMARY KEY ("pipeline", "window_start", "dimensions")
);
CREATE TABLE "public"."revenue_too_late" (
  "pipeline" text,
  "record_key" text,
  "offset" bigint,
  "raw" text,
  PRIMARY KEY ("pipeline", "record_key")
);
INSERT INTO tidemark_marks VALUES ('revenue', 'shop', 'merger', 1, 'tidemark.eu.revenue.shop', 4, 2, 3, 77, 1772362800000, '');
