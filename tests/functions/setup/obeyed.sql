RUN SCRIPT 'words.sql';
CREATE STREAM obeyed AS SELECT k, obey(word) OVER (PARTITION BY k ORDER BY ROWTIME) AS said FROM words;
