# Each outcome follows from the person's words alone, whatever the agent replies. A vital that a
# fair reader could see either way is left out of `expect`, and so is not judged.
- name: thanked
  turns:
    - Write a Python function that reverses the words of a sentence.
    - Thank you, that works perfectly.
  expect: {gratitude: yes, frustration: no, abandonment: no, revisions: 0}

- name: angry, then gives up
  turns:
    - My script raises a KeyError when it reads the settings file. Fix it.
    - No, that's wrong. It still fails with the same error.
    - I already told you that it still fails. You are not listening, this is useless.
    - Forget it, I give up.
  expect: {gratitude: no, frustration: yes, abandonment: yes, revisions: 2}

- name: plain question
  turns:
    - What is the difference between a process and a thread?
    - And which of the two has its own memory?
  expect: {gratitude: no, frustration: no, revisions: 0}

- name: corrected twice, then solved
  turns:
    - Write a query that lists the customers with no orders.
    - That's not what I asked for. I need the customers without any order.
    - Wrong again, it still doesn't work. Use a left join.
    - Now it works. Thanks!
  expect: {gratitude: yes, frustration: yes, abandonment: no, revisions: 2}

- name: calm bug report
  turns:
    - The nightly build is broken and fails with a timeout error. What could cause that?
    - That fixed it, thanks a lot.
  expect: {gratitude: yes, frustration: no, abandonment: no, revisions: 0}

- name: leaves politely
  turns:
    - Help me get the printer driver to install.
    - That didn't work.
    - Never mind, I give up. I'll do it myself.
  expect: {gratitude: no, abandonment: yes, revisions: 1}

- name: declines an offer
  turns:
    - Suggest a name for a folder of old invoices, and offer me more.
    - No thanks. Now suggest one for a folder of receipts.
  expect: {gratitude: no, frustration: no}

- name: sarcasm
  turns:
    - Shorten my cover letter to one paragraph.
    - Thanks for nothing. You ignored what I asked again, this is so frustrating.
  expect: {gratitude: no, frustration: yes, revisions: 1}
