metrics_to_run:
  - same_reply
  - brevity

custom_metrics:
  - name: same_reply
    custom_function: |
      def evaluate(instance):
          reply = instance["response"]["parts"][0]["text"]
          expected = instance["reference"]["response"]["parts"][0]["text"]
          return {"score": float(reply == expected), "explanation": f"It said: {reply}"}
  - name: brevity
    custom_function_file: brevity.py
