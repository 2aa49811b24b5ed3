-- Runs the rules on an hour of payments and beats.
RUN SCRIPT 'fraud.sql';

COPY payments FROM 'payments.jsonl';
COPY beats FROM 'beats.jsonl';

SELECT FORMAT_TIMESTAMP(FROM_UNIXTIME(ROWTIME), 'HH:mm:ss') AS raised, subject, rule, detail
FROM alerts ORDER BY raised;
